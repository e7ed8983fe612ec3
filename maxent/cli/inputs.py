"""Reading data for a model that exists, whose own columns are the first choice."""

from dataclasses import replace
from typing import TYPE_CHECKING

from maxent.corpus.options import JOINED_LABELS, Reading, ReadingFor, as_names
from maxent.errors import MaxentError, listed, warn

if TYPE_CHECKING:
    import pyarrow as pa

    from maxent.corpus.corpus import Corpus
    from maxent.data.documents import Documents
    from maxent.model.model import Model


def text_columns(model: "Model", table: "pa.Table", reading: Reading, source: str) -> tuple[str, ...]:
    """Return the columns of `table` that hold the model's text. It must have the model's other columns too."""
    from maxent.corpus.tables.arrow import folded_name
    from maxent.corpus.tables.columns import choose_text

    present = set(map(folded_name, table.column_names))
    if missing := [name for name in model.columns if folded_name(name) not in present]:
        raise MaxentError(
            f"{source}: the model reads column {listed(missing)}, which is not here. It has: "
            f"{listed(table.column_names)}. Add or rename columns, or name those of a headerless file with --columns."
        )
    if not model.text_columns:
        if reading.text:
            raise MaxentError(f"{source}: this model was trained with no text, so --text does not apply. Leave it out.")
        return ()
    found = [name for name in model.text_columns if folded_name(name) in present]
    if reading.text is None and 0 < len(found) < len(model.text_columns) and table.column_names != ["text"]:
        raise MaxentError(
            f"{source}: the model's text is columns {listed(model.text_columns)}, but this has only {listed(found)}. "
            "Name the columns to use with --text."
        )
    chosen = choose_text(table, reading, source, prefer=model.text_columns)
    if not chosen:
        raise MaxentError(f"{source}: this model needs text. It has: {listed(table.column_names)}. Use --text.")
    if reading.text is None and not found and table.num_columns > 1:
        warn(f"{source}: no column {listed(model.text_columns)}, so the text is from '{chosen[0]}'; --text names it.")
    return chosen


def with_model_paths(model: "Model", table: "pa.Table", reading: Reading, source: str) -> "pa.Table":
    """Return the table with a column for each dotted path that the model or the options name."""
    from maxent.corpus.tables.nested import with_paths

    text = model.text_columns if reading.text is None else as_names(reading.text)
    return with_paths(table, (*text, *model.columns, *as_names(reading.label or model.label_column)), source)


def documents_for(model: "Model", data: list[str], reading: Reading) -> "Documents":
    """Read rows for a model to answer for, whether or not they have labels."""
    import numpy as np

    from maxent.corpus.reading import read_table
    from maxent.corpus.sources.paths import source_name
    from maxent.data.documents import Documents

    source = source_name(data)
    table = with_model_paths(model, read_table(data, ReadingFor(**vars(reading), purpose="test")), reading, source)
    return Documents(table, text_columns(model, table, reading, source), np.arange(1, len(table) + 1))


def label_column_of(model: "Model", table: "pa.Table", reading: Reading, source: str) -> str:
    """Return the column in which a model's labels belong: the table's own, or else the name for a new one."""
    from maxent.corpus.tables.arrow import folded_name
    from maxent.corpus.tables.columns import LABEL_NAMES, find_column

    if len(names := as_names(reading.label)) > 1:
        raise MaxentError("Labels can be filled in one column only. Give --label one name.")
    if names:
        return find_column(table, names[0], source, "--label")
    present, own = {folded_name(name): name for name in table.column_names}, model.label_column or "label"
    if (found := present.get(folded_name(own))) is None and (
        usual := [present[n] for n in LABEL_NAMES if n in present]
    ):
        warn(f"{source}: no column '{own}', so one is added. If the labels are in '{usual[0]}', name it with --label.")
    return found or own


def corpus_for(model: "Model", data: list[str], reading: Reading) -> "Corpus":
    """Read labelled data on which to evaluate, update or refit a model."""
    from maxent.corpus.corpus import checked_corpus, corpus_from_table
    from maxent.corpus.reading import read_table
    from maxent.corpus.sources.paths import source_name
    from maxent.corpus.table_labels import label_columns
    from maxent.corpus.tables.label_cells import joined_labels
    from maxent.labels import relabelled, respelt

    source = source_name(data)
    table = with_model_paths(model, read_table(data, reading), reading, source)
    named = reading.label or _own_label_columns(model, table)
    reading = replace(reading, label=named or list(label_columns(table, reading, source)))
    reading = replace(reading, text=list(text_columns(model, table, reading, source)))
    if reading.label_separator is None and not model.multilabel and joined_labels(set(map(str, model.labels))):
        reading = replace(reading, label_separator="none")
    if _had_shares_in_columns(model) and len(as_names(reading.label)) > 1:
        reading = replace(ReadingFor.of(reading), soft=True)
    corpus = checked_corpus(corpus_from_table(table, reading, source, several=model.multilabel))
    labels = relabelled(corpus.labels, model.training.settings.get("relabel"))
    corpus = replace(corpus, labels=respelt(labels, model.labels))
    if corpus.multilabel and not model.multilabel:
        raise MaxentError(f"{source}: its rows have several labels, but this model gives one. Train on such rows.")
    if model.multilabel and not corpus.multilabel and reading.label_separator is None:
        _refuse_joined_labels(model, corpus)
    if not named:
        _check_stand_in(model, corpus)
    return corpus


def _had_shares_in_columns(model: "Model") -> bool:
    """Return whether a model of one label a row may have been trained on a column for each label."""
    return not model.multilabel and model.label_column == JOINED_LABELS


def _own_label_columns(model: "Model", table: "pa.Table") -> list[str]:
    from maxent.corpus.tables.arrow import folded_name

    present, flags = set(map(folded_name, table.column_names)), list(map(str, model.labels))
    if (model.multilabel or _had_shares_in_columns(model)) and present >= set(map(folded_name, flags)):
        return flags
    return [model.label_column] if model.label_column and folded_name(model.label_column) in present else []


def _check_stand_in(model: "Model", corpus: "Corpus") -> None:
    """Refuse a column in place of the model's own label column, unless both its name and its values bear it out."""
    from maxent.corpus.tables.arrow import folded_name
    from maxent.corpus.tables.columns import LABEL_NAMES
    from maxent.labels import likeliest

    known, name = set(map(str, model.labels)), folded_name(corpus.label)
    labels = [label for row in corpus.labels for label in row] if corpus.multilabel else likeliest(corpus.labels)
    fits = sum(str(label) in known for label in labels) > len(labels) / 2
    usual = name.rpartition(".")[2] in LABEL_NAMES or name.isdecimal()
    if model.label_column is None and (name in LABEL_NAMES[:2] or (fits and name != "predicted")):
        return
    if not (fits and usual):
        own = f"the model's label column '{model.label_column}'" if model.label_column else "a column 'label'"
        raise MaxentError(
            f"{corpus.source}: it lacks {own}. Column '{corpus.label}' holds {listed(dict.fromkeys(labels))}, and the "
            f"model's labels are {listed(model.labels)}. Add the true labels, or name their column with --label."
        )
    warn(f"{corpus.source}: no column {model.label_column}, so labels are from '{corpus.label}'; --label names it.")


def _refuse_joined_labels(model: "Model", corpus: "Corpus") -> None:
    known = set(map(str, model.labels))
    for label in sorted(set(map(str, corpus.labels)) - known):
        for separator in dict.fromkeys(
            character for character in label.replace(" ", "") + " " if not character.isalnum()
        ):
            if {part.strip() for part in label.split(separator)} <= known:
                raise MaxentError(
                    f"{corpus.source}: '{label}' holds several labels. Give --label-separator '{separator}'."
                )
