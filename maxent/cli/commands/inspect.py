"""`maxent inspect`."""

from typing import Annotated

import typer

from maxent.cli.console import say, say_json, say_table
from maxent.cli.options import AsJson, Features, ModelFile, Plugins
from maxent.cli.summaries import file_size, training_rows
from maxent.errors import clipped, counted, listed, percent


def command(
    model_file: ModelFile,
    top: Annotated[int, typer.Option(min=1, metavar="K", help="How many words to list for each label.")] = 10,
    features: Features = False,
    as_json: AsJson = False,
    plugins: Plugins = None,
) -> None:
    """Show each label's strongest words, and how training ended."""
    import maxent

    model = maxent.load(model_file, plugins or [])
    found, training = model.inspect(top), model.training
    if as_json:
        say_json(found.to_dict())
        return
    sizes = f"{counted(len(model.labels), 'label')}, {counted(found.weights, 'non-zero weight')}"
    say_table(
        [
            ("Model", f"{model_file}: {file_size(model_file.stat().st_size)}, {sizes}"),
            ("Columns", listed(dict.fromkeys((*model.text_columns, *model.columns))) or "ready-made features"),
            *training_rows(model),
            ("Log-likelihood", f"{training.log_likelihood:.6g} on {counted(training.documents, 'row')}"),
            ("Conditional entropy", f"{training.entropy:.4g} nats a row"),
            (
                "Settings",
                ", ".join(f"{key}: {clipped(value)}" for key, value in training.settings.items() if value is not False),
            ),
            ("Data fingerprint", training.fingerprint or "not recorded"),
        ]
    )
    if training.abstention and training.abstention.by_label:
        say("\nHeld-out answers that were marked ok")
        counts = zip(model.labels, training.abstention.by_label, strict=True)
        say_table(
            [
                ("label", "precision", "rows"),
                *((label, percent(right / given) if given else "", f"{given:,}") for label, (given, right) in counts),
            ],
            "<>>",
            indent=2,
        )
    for heading, strongest in [
        *(found.strongest if features else found.words).items(),
        ("Joint features", found.joint),
    ]:
        if strongest and not features:
            say(f"\n{heading}")
            say_table(
                [("log-odds", "word"), *((f"{each.log_odds:+.2f}", each.feature) for each in strongest)], ">", indent=2
            )
        elif strongest:
            rows = [(f"{each.weight:+.3f}", f"{each.odds_ratio:.4g}", each.feature) for each in strongest]
            is_reference = training.pairs == "reference" and not model.multilabel and heading == model.labels[0]
            say(f"\n{heading}" + (" (the reference label, whose own weights are 0)" if is_reference else ""))
            say_table([("weight", "odds ratio", "feature"), *rows], ">>", indent=2)
    if training.constraints and features:
        lines = [
            (
                f"{each.observed:,.3f}",
                f"{each.expected:,.3f}",
                "(joint)" if each.label is None else each.label,
                each.feature,
            )
            for each in training.constraints[:top]
        ]
        say("\nConstraints whose counts differ most")
        say_table([("observed", "expected", "label", "feature"), *lines], ">>", indent=2)
