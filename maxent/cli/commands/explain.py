"""`maxent explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from maxent.cli.console import inert, say, say_json, say_table
from maxent.cli.options import AsJson, Features, ModelFile, Plugins
from maxent.errors import MaxentError, counted, listed

if TYPE_CHECKING:
    from maxent.model.model import Model

_FOR, _AGAINST = (37, 120, 220), (235, 110, 20)
_SHOWN = 15


def command(
    model_file: ModelFile,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="The text; - is standard input.")] = None,
    cells: Annotated[
        list[str] | None,
        typer.Option("--cell", metavar="COLUMN=VALUE", help="Another column that the model reads. Repeatable."),
    ] = None,
    label: Annotated[
        str | None, typer.Option("--label", metavar="LABEL", help="Explain this label, not the most probable.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="K", help=f"How many lines to list: {_SHOWN}, or in JSON all.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Weigh the label against this one, not the runner-up.")
    ] = None,
    features: Features = False,
    as_json: AsJson = False,
    plugins: Plugins = None,
) -> None:
    """Show what in one text speaks for its label, and what against."""
    import maxent
    from maxent.classifier.predictions import OK
    from maxent.model.model import complete_document

    typed = _document(text, cells or [])
    model = maxent.load(model_file, plugins or [])
    document = complete_document(model, typed, "Give TEXT, and --cell for other columns.")
    _refuse_unread_cells(model, document)
    explanation = model.explain(document, label, against)
    if as_json:
        say_json(explanation.to_dict(top))
        return
    say(explanation.headline + ("" if explanation.status == OK else f"; marked {explanation.status}"))
    say()
    for column in [*[None] * bool(explanation.text), *explanation.columns]:
        _say_highlighted(explanation.highlights(column))
        say()
    if not features:
        words, others = explanation.words[: top or _SHOWN], explanation.words[top or _SHOWN :]
        lines = [
            (f"{each.contribution:+.3f}", each.word + f" (in {each.column})" * bool(each.column)) for each in words
        ]
        if others:
            lines.append((f"{sum(each.contribution for each in others):+.3f}", counted(len(others), "other")))
        say_table([("log-odds", "word"), *lines], ">")
        return
    shown, rest = explanation.contributions[: top or _SHOWN], explanation.contributions[top or _SHOWN :]
    rows = [(f"{each.contribution:+.3f}", f"{each.value:.3g}", f"{each.weight:+.3f}", each.feature) for each in shown]
    if rest:
        rows.append((f"{sum(each.contribution for each in rest):+.3f}", "", "", counted(len(rest), "other feature")))
    say_table([("log-odds", "value", "weight", "feature"), *rows], ">>>")


def _document(text: str | None, cells: list[str]) -> dict[str, str]:
    document = {} if text is None else {"text": _standard_input() if text == "-" else text}
    for cell in cells:
        column, equals, value = cell.partition("=")
        if not equals:
            raise MaxentError(f"--cell {cell}: there is no value. Write it as COLUMN=VALUE.")
        if column in document:
            raise MaxentError(f"--cell {cell}: '{column}' is given twice. Give it once.")
        document[column] = value
    return document


def _refuse_unread_cells(model: "Model", document: dict[str, str]) -> None:
    """Refuse a cell that the model does not read. Plug-ins and `fields` may read any, so with those none is refused."""
    features, read = model.classifier.features, (*model.text_columns, *model.columns)
    if features.plugins or any(function.name == "fields" for function in features.vectoriser.functions):
        return
    if unread := [name for name in document if name not in read]:
        argument = "TEXT" if unread[0] == "text" else f"--cell {unread[0]}"
        raise MaxentError(f"{argument}: the model reads only {listed(read)}. Leave it out.")


def _standard_input() -> str:
    from maxent.corpus.options import Reading
    from maxent.corpus.reading import read_batches

    return "\n".join(line for table in read_batches("-", Reading(format="lines")) for line in table[0].to_pylist())


def _say_highlighted(pieces: list[tuple[str, float]]) -> None:
    """Print the text on white, as on the page: blue speaks for the label and orange against it."""
    from rich.console import Console
    from rich.text import Text

    console, text = Console(), Text()
    if not console.is_terminal:
        say("".join(piece for piece, _ in pieces))
        return
    for piece, level in pieces:
        tint = (round(255 - (255 - full) * 0.8 * abs(level)) for full in (_FOR if level > 0 else _AGAINST))
        text.append(inert(piece), f"black on rgb({','.join(map(str, tint))})" if level else "")
    console.print(text, soft_wrap=True)
