"""`maxent shrink`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maxent.cli.console import say_table
from maxent.cli.inputs import corpus_for
from maxent.cli.options import ModelFile, NewModel, Plugins, given_options
from maxent.cli.outputs import MODEL, check_output, save_trained
from maxent.cli.summaries import file_size, promise_rows
from maxent.corpus.options import Reading
from maxent.errors import MaxentError, counted

if TYPE_CHECKING:
    from maxent.corpus.corpus import Corpus
    from maxent.model.model import Model


def command(
    model_file: ModelFile,
    output: NewModel,
    size: Annotated[str, typer.Option("--size", metavar="SIZE", help="The largest file, such as 1MB or 500kB.")],
    data: Annotated[
        list[str] | None, typer.Option("--data", metavar="TRAIN", help="Refit the weights that remain on these rows.")
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option("--test", metavar="TEST", help="Measure the accuracy lost on these rows.")
    ] = None,
    plugins: Plugins = None,
    *,
    reading: Reading,
) -> None:
    """Make a model's file smaller, and say what that costs."""
    import maxent
    from maxent.corpus.sources.paths import is_among

    if given_options(reading) and not (data or test):
        raise MaxentError("The reading flags apply to --data and --test. Give one of those, or leave the flags out.")
    check_output(output, [model_file, data, test, plugins], MODEL)
    large = maxent.load(model_file, plugins or [])
    refitting, testing = (corpus_for(large, source, reading) if source else None for source in (data, test))
    small = large.shrink(size, refitting)
    saved = save_trained(small, output)
    rows = [("Before", _sizes(large, model_file)), ("After", _sizes(small, saved))]
    if measured := testing or refitting:
        rows.append(_loss(large, small, measured))
        if not test or any(is_among(Path(name), [data]) for name in test):
            rows.append(("", "These rows were used for refitting, so new rows may lose more. Give others with --test."))
    say_table([*rows, *promise_rows(small)])


def _loss(large: "Model", small: "Model", corpus: "Corpus") -> tuple[str, str]:
    name, metric = ("Micro F1", "micro_f1") if large.multilabel else ("Accuracy", "accuracy")
    before, after = (getattr(model.evaluate(corpus), metric) for model in (large, small))
    change = f"{100 * abs(before - after):.2f} points {'lost' if after <= before else 'gained'}"
    return name, f"{before:.2%} before, {after:.2%} after: {change} on {counted(len(corpus), 'row')} of {corpus.source}"


def _sizes(model: "Model", path: Path) -> str:
    predicates = counted(model.classifier.features.vectoriser.n_columns, "predicate")
    return f"{path}: {file_size(path.stat().st_size)}, {predicates}"
