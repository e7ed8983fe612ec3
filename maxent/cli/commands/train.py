"""`maxent train`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from maxent.cli.options import ConfigFile, NewModel, Overrides, Plugins, Report, reading_for
from maxent.cli.outputs import MODEL, REPORT, check_output, save_trained
from maxent.cli.summaries import say_trained
from maxent.corpus.options import Reading
from maxent.errors import MaxentError, listed, warn

if TYPE_CHECKING:
    from maxent.corpus.corpus import Corpus
    from maxent.experiment.config.loading import Config


def command(
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="DATA", help="Files, folders or globs; - is standard input. By default, the config's."),
    ] = None,
    *,
    output: NewModel,
    config_file: ConfigFile = None,
    overrides: Overrides = None,
    precision: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Mark predictions as uncertain, so that this share of the rest is right."),
    ] = None,
    recall: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=SHARE", help="Give this share of a label's rows that label. Repeatable."),
    ] = None,
    min_probability: Annotated[
        float | None, typer.Option(metavar="P", help="Mark predictions as uncertain below this probability.")
    ] = None,
    strip: Annotated[
        str | None, typer.Option(metavar="A,B", help="Remove any of html, quotes and signatures from the text.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Hold out rows that share a value of this column together.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Hold out the latest rows, by this column.")
    ] = None,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Learn from the rows with a blank label too.")
    ] = False,
    keywords: Annotated[
        str | None, typer.Option(metavar="FILE", help="Words for each label; or names, for the labels' own names.")
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A sentence model that helps to label the unlabelled rows.")
    ] = None,
    plugins: Plugins = None,
    report: Report = None,
    reading: Reading,
) -> None:
    """Train a model on labelled data."""
    from maxent.data.dataset import dataset_of
    from maxent.experiment.config.loading import load_config
    from maxent.features.plugins import supplied
    from maxent.model.model import Model
    from maxent.training.train import fit_dataset

    if precision is not None and not 0 < precision < 1:
        raise MaxentError(f"--precision is {precision:g}, but must be a share between 0 and 1, such as 0.95.")
    functions = supplied(plugins or [])
    flags: dict[str, object] = {
        "precision": precision,
        "group": group,
        "time": time,
        "keywords": keywords,
        "teacher": teacher,
    }
    if wrong := [goal for goal in recall or () if "=" not in goal]:
        raise MaxentError(f"--recall {wrong[0]}: give a label and its share, as in --recall spam=0.95.")
    flags |= {"unlabelled": unlabelled or None, "min_probability": min_probability}
    flags |= {"recall": recall and dict(goal.rsplit("=", 1) for goal in recall), "strip": strip and strip.split(",")}
    config = load_config(config_file, overrides or [], **{key: each for key, each in flags.items() if each is not None})
    settings = config.settings
    if functions and settings.features is None and settings.candidates is None:
        raise MaxentError(
            f"--plugin loads {listed(functions)}, but no feature uses it. List the features that you want, as in "
            f"--set 'features=[words, chars, {next(iter(functions))}]'."
        )
    _check_unused_keys(config)
    inputs = [data, config_file, plugins, settings.plugins, *map(config.source, ("train", "dev", "test"))]
    inputs += config.other_files
    check_output(output, inputs, MODEL)
    if report:
        check_output(report, inputs, REPORT)
        if report.resolve() == output.resolve() or settings.scheduler is not None:
            raise MaxentError("--report needs a file of its own, and training on this machine, with no scheduler.")
    corpus = _read(config, data, reading)
    if report and not len(corpus):
        raise MaxentError("--report needs labelled rows to test on, and there are none. Leave it out.")
    with config.locating():
        fit = fit_dataset(dataset_of(corpus, None, settings), settings, keep_folds=bool(report))
    model = Model(fit.classifier)
    say_trained(corpus, model, save_trained(model, output))
    if report:
        from maxent.experiment.report.models import write_training_report

        with config.locating():
            write_training_report(report, fit, corpus, settings)


def _check_unused_keys(config: "Config") -> None:
    """Warn of an experiment's keys in the config file, and refuse any that --set gave."""
    splits = [("corpus", split) for split in ("dev", "test") if config.source(split)]
    unused = [*((key,) for key in config.experiment_keys), *splits]
    for key in unused:
        if (place := config.origin.place(key) or "").startswith("--set"):
            raise MaxentError(f"{place}: only `maxent run` uses this key. Leave it out, or use that command.")
    if unused:
        warn(f"{config.origin.path}: left aside {listed(map('.'.join, unused))}, which only `maxent run` uses.")


def _read(config: "Config", data: list[str] | None, flags: Reading) -> "Corpus":
    from maxent.corpus.catalogue.named import named_files
    from maxent.model.train import read_for_training

    settings, reading = config.settings, reading_for(config, flags)
    if not (source := data or config.source("train")):
        if settings.corpus.name is None:
            raise MaxentError(
                "There is nothing to train on. Name the data, as in: maxent train tickets.csv -o my.maxent"
            )
        source, reading = named_files(settings.corpus.name, reading.split or "train"), replace(reading, split=None)
    corpus: Corpus = read_for_training(source, reading, settings)
    return corpus
