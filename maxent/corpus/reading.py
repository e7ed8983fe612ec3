"""Reading a source: in batches, or whole as a corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import pyarrow as pa

from maxent.corpus.corpus import Corpus, checked_corpus, corpus_from_table
from maxent.corpus.options import Reading, ReadingFor
from maxent.corpus.sources.paths import source_name, tables_of
from maxent.corpus.tables.arrow import BATCH_ROWS, check_document_sizes, concatenated, spilled_tables
from maxent.corpus.tools.chat import with_exchanges
from maxent.corpus.tools.label_studio import with_answers
from maxent.errors import MaxentError, suggestion


def read_batches(source: Any, reading: Reading) -> Iterator[pa.Table]:
    """Yield every row of `source`, in order, as tables of bounded size. A source with a header alone gives an empty
    table.

    `source` is what `read_corpus` takes, or "-" for standard input.
    """
    name, rows, empty = source_name(source), 0, None
    for table in tables_of(source, reading):
        if len(set(table.column_names)) < table.num_columns:
            twice = max(table.column_names, key=table.column_names.count)
            raise MaxentError(f"{name}: two columns are named '{twice}'. Rename one.")
        table = with_exchanges(table, name)
        check_document_sizes(table, name, rows + 1)
        for start in range(0, len(table), BATCH_ROWS):
            yield table.slice(start, BATCH_ROWS)
        rows += len(table)
        empty = table.schema.empty_table() if table.num_columns else empty
    if not rows:
        if empty is None:
            raise MaxentError(f"{name}: it is empty. Name a source that holds data.")
        yield empty


def reading_with(options: dict[str, Any]) -> Reading:
    """Return `Reading(**options)`, with a message for an unknown option."""
    valid = [field.name for field in fields(Reading)]
    for option in options.keys() - valid:
        raise MaxentError(f"There is no reading option '{option}'. {suggestion(option, valid)}")
    return Reading(**options)


def read_corpus(
    source: Any, text: str | Sequence[str] | None = None, label: str | Sequence[str] | None = None, *,
    unlabelled: bool = False, **options: Any,
) -> Corpus:  # fmt: skip
    """Read labelled documents.

    `source` is a path, a list of paths, a glob, a folder, a pandas, Polars or Arrow table, or a categorised NLTK
    corpus. `text` and `label` name columns or dotted paths, and the other options are the fields of `Reading`.
    `unlabelled` says that rows with no label are to be learnt from, and so need no warning.
    """
    reading = ReadingFor.of(reading_with({"text": text, "label": label, **options}))
    return read_whole(source, replace(reading, unlabelled=unlabelled))


def read_whole(source: Any, reading: Reading) -> Corpus:
    """Read a source as a corpus, and check its texts and labels."""
    return checked_corpus(read_part(source, reading), ReadingFor.of(reading).unlabelled)


def read_part(source: Any, reading: Reading) -> Corpus:
    """Read a source as a corpus, without the checks of labels that make sense only for a whole one."""
    name = source_name(source)
    return corpus_from_table(read_table(source, reading), reading, name)


def read_table(source: Any, reading: Reading) -> pa.Table:
    """Return every row of a source as one table, with an annotation tool's labels in columns of their own."""
    name = source_name(source)
    table = concatenated(spilled_tables(read_batches(source, reading), name), name)
    if not len(table):
        raise MaxentError(f"{name}: it has no rows of data. Name a source that does.")
    return with_answers(table, name)
