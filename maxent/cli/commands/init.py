"""`maxent init`."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maxent.cli.console import CONTROLS, note, say
from maxent.cli.options import Data, given_options
from maxent.cli.outputs import check_output
from maxent.corpus.options import Reading
from maxent.errors import MaxentError, counted

if TYPE_CHECKING:
    from maxent.corpus.corpus import Corpus

_STARTER = """\
# An experiment on {rows}. Run it with `maxent run` and this file's name.
# Paths start at this file's folder. Remove the # before a setting to use it.

corpus:
{corpus}
  # test: test.csv              # Score on this file, and not by cross-validation.

{features}

# plugins: [my_features.py]     # Your own functions, marked with @maxent.feature.

weighting: informative          # Or binary, count or tfidf.
solver: auto                    # `maxent list solvers` describes the others.
l2: auto                        # Chosen on held-out rows. A larger number gives smaller weights.
# precision: 0.95               # Mark predictions as uncertain, so that this share of the rest is right.

# compare:                      # Try every combination, on the same rows.
#   weighting: [informative, tfidf]
"""
_TEXT_FEATURES = """\
# With no list, words, chars and word_pairs are chosen to suit the text. See `maxent list features`.
# features:
#   - words: {ngrams: [1, 2]}
#   - chars: {ngrams: [2, 5]}"""
_SAMPLE_ROWS = 2000


def command(
    data: Data,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, the data's name with .yaml, here."),
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Write a commented starter config for some data, and show it."""
    import maxent
    from maxent._util.files import replacing

    if "-" in data:
        raise MaxentError("A config cannot point to standard input. Save the data, and name the file.")
    output = output or Path(f"{re.split(r'[.*?[]', Path(os.path.abspath(data[0])).name)[0] or 'experiment'}.yaml")  # noqa: PTH100
    check_output(output, data)
    corpus = maxent.read_corpus(data, **given_options(reading))
    paths = [_from_folder(name, output.resolve().parent) for name in data]
    chosen = {"text": list(corpus.text), "label": reading.label or [corpus.label]}
    keys = (
        {"train": paths} | chosen | {key: value for key, value in given_options(reading).items() if key not in chosen}
    )
    content = _STARTER.format(
        rows=counted(len(corpus), "row"),
        corpus="\n".join(f"  {key}: {_yaml(_single(key, value))}" for key, value in keys.items()),
        features=_features(corpus, {*corpus.text, corpus.label, *(reading.label or ())}),
    )
    with replacing(output) as draft:
        draft.write_text(content, encoding="utf-8")
    say(content.rstrip())
    note(f"Wrote {output}. Next: maxent run {output}")


def _from_folder(name: str, folder: Path) -> str:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    return str(path) if path.is_absolute() else os.path.relpath(path.parent.resolve() / path.name, folder)


def _single(key: str, value: Any) -> Any:
    return value[0] if key != "columns" and isinstance(value, list) and len(value) == 1 else value


def _yaml(value: Any) -> str:
    """Write a value on one line, so that no name can break out of its value or its comment. YAML reads JSON."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z./][\w./-]*", value) and value.lower() != "null":
        return value
    unprintable = f"{CONTROLS}|[\u2028\u2029\ufeff\ufffe\uffff\xa0\ud800-\udfff]"
    return re.sub(unprintable, lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _features(corpus: "Corpus", used: set[str]) -> str:
    """Write the config's features. Other columns are offered but not turned on, as one may give the answer away."""
    from maxent.corpus.tables.columns import is_categorical

    if not corpus.text:
        return "# With no text, the other columns are the features. `maxent list features` shows how to choose them."
    sample = corpus.take(range(0, len(corpus), len(corpus) // _SAMPLE_ROWS + 1)).table
    offers = [
        f"#   - category: {{column: {_yaml(name)}}}"
        for name in sample.column_names
        if name not in used
        and is_categorical(cells := list(map(str, sample[name].to_pylist())))
        and len(set(cells)) > 1
    ]
    return "\n".join([_TEXT_FEATURES, *offers])
