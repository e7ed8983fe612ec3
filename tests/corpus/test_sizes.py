"""Tables past the reach of Arrow's 32-bit offsets, and files that are far larger decoded than stored."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from maxent import limits
from maxent.corpus.options import Reading
from maxent.corpus.reading import read_batches, read_corpus
from maxent.corpus.tables import arrow
from maxent.data.documents import as_documents
from maxent.errors import MaxentError


def test_rows_are_taken_from_a_text_column_of_over_2_gib():
    # The chunks share one buffer, so the column takes little memory.
    chunk = pa.array([letter * 2**20 for letter in "abcd"])
    corpus = read_corpus(pa.table({"text": pa.chunked_array([chunk] * 600), "label": list("abcd") * 600}))
    rows = np.array([2399, 0, 1202, 0])
    assert [text[0] for text in corpus.take(rows).texts] == list("daca")
    assert [text[0] for text in as_documents(corpus)[rows].texts()] == list("daca")


@pytest.mark.parametrize("count", [0, 1, 500])
def test_rows_taken_a_lot_at_a_time_are_those_that_arrow_takes(monkeypatch, count):
    monkeypatch.setattr(arrow, "LOT_BYTES", 300)
    rng = np.random.default_rng(count)
    texts = [None if size == 3 else "x" * size for size in rng.integers(0, 40, 200)]
    whole = pa.table({"text": texts, "kind": pa.array(texts).dictionary_encode(), "list": [[n] for n in range(200)]})
    table, positions = pa.Table.from_batches(whole.to_batches(17)), rng.integers(0, 200, count)
    assert arrow.take_rows(table, positions).to_pylist() == whole.take(positions).to_pylist()


ENCODINGS = [{}, {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}]


@pytest.mark.parametrize("options", ENCODINGS)
def test_parquet_batches_are_sized_by_their_decoded_bytes(tmp_path, options):
    texts = ["short"] * 5000 + ["word " * 4000] * 3000
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", compression="zstd", **options)
    batches = list(read_batches(tmp_path / "a.parquet", Reading()))
    assert max(batch.nbytes for batch in batches) <= 2 * arrow.BATCH_BYTES
    assert len(batches) < 12
    assert pa.concat_tables(batches)["text"].to_pylist() == texts


def test_parquet_batches_of_repeated_lists_are_bounded_too(tmp_path):
    pq.write_table(pa.table({"turns": [[{"text": "word " * 400}] * 10] * 3000}), tmp_path / "a.parquet")
    assert max(batch.nbytes for batch in read_batches(tmp_path / "a.parquet", Reading())) <= 2 * arrow.BATCH_BYTES


def test_parquet_that_decodes_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**6)
    pq.write_table(pa.table({"text": ["word " * 400] * 3000}), tmp_path / "a.parquet")
    with pytest.raises(MaxentError, match="unpacks to more"):
        list(read_batches(tmp_path / "a.parquet", Reading()))
