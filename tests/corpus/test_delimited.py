import bz2
import csv
import gzip
import io
import lzma
import random
import warnings
import zipfile

import pyarrow as pa
import pytest

from maxent import limits
from maxent.corpus import files
from maxent.corpus.formats.dialect import scan_quotes
from maxent.corpus.options import Reading
from maxent.corpus.reading import read_batches, read_corpus
from maxent.errors import MaxentError, MaxentWarning

pytestmark = pytest.mark.filterwarnings("error::maxent.errors.MaxentWarning")

ROWS = [
    ("My card was declined, twice", "billing"),
    ('He said "no" to me', "support"),
    ("Café crème costs £3 now", "billing"),
    ("The app will not open", "support"),
]


def written(rows=ROWS, header=("text", "label"), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *rows] if header else rows)
    return out.getvalue()


def pairs(corpus):
    return list(zip(corpus.texts, corpus.labels, strict=True))


def cells(path, **options):
    return [list(row.values()) for table in read_batches(path, Reading(**options)) for row in table.to_pylist()]


def zipped(data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", data)
    return out.getvalue()


SAME = {
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "pipes": written(delimiter="|"),
    "crlf": written(lineterminator="\r\n"),
    "cr": written(lineterminator="\r"),
    "no final line end": written().rstrip(),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "sep line": "sep=;\n" + written(delimiter=";"),
    "trailing columns": written().replace("\n", ",,\n"),
    "trailing separators below the header": "text,label\n" + written(header=None).replace("\n", ",\n"),
    "spaces after separators": written(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "spaces around quoted cells": written(quoting=csv.QUOTE_ALL).replace('","', '" , "').replace("\n", " \n"),
    "header case": written(header=(" TEXT ", "Label")),
    "unusual header": written(header=("v2", "v1")),
    "pandas's numbers as a header": written(header=(0, 1)),
    "no header": written(header=None),
    "byte-order mark": written().encode("utf-8-sig"),
    "Excel's Unicode text": written(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "cp1252": written().encode("cp1252"),
}


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a"])
@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved, variant, name):
    corpus = read_corpus(saved(name, SAME[variant]))
    assert pairs(corpus) == ROWS
    assert corpus.table.num_columns == 2
    assert corpus.rows.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Ticket export\nMade in May\n\n" + written(), "2 title rows"),
        ("Ticket export,\n,\n" + written(), "1 title row"),
        ("Exported on,3 May\n" + written(), "1 title row"),
        ("Ticket export\n" + written(header=("v2", "v1")), "1 title row"),
        (written().replace("billing\n", "billing\n\n"), "2 empty rows"),
        (written() + ",\n , \n", "2 empty rows"),
        (written(ROWS[:2]) + written(ROWS[2:]), "1 repeated header"),
    ],
)
def test_rows_that_are_not_data_are_skipped_and_counted(saved, content, message):
    with pytest.warns(MaxentWarning, match=message):
        assert pairs(read_corpus(saved("a.csv", content))) == ROWS


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_are_read_unless_cut_short(saved, suffix, pack):
    packed = pack(written().encode())
    assert pairs(read_corpus(saved(f"a.csv.{suffix}", packed))) == ROWS
    with pytest.raises(MaxentError, match="cannot read it"):
        read_corpus(saved(f"b.csv.{suffix}", packed[:-20]))


def test_cells_stay_as_typed(saved):
    labels = ["01", "1", "1.10", "1.1", "NA", "None"]
    corpus = read_corpus(saved("a.csv", "id,text,label\n" + "".join(f"005000,null,{label}\n" for label in labels)))
    assert corpus.labels == labels
    assert corpus.texts == ["null"] * 6
    assert corpus.table["id"].to_pylist() == ["005000"] * 6


def test_text_that_spills_into_unnamed_columns_is_kept_and_counted(saved):
    content = "v1,v2,,,\r\nham,See you at six,,,\r\n"
    content += "spam,You have won a £500 prize, or it’s free,,\r\nham,On my way home,,,\r\n"
    with pytest.warns(MaxentWarning, match="1 row with cells beyond"):
        corpus = read_corpus(saved("a.csv", content.encode("cp1252")), text="v2", label="v1")
    assert corpus.texts[1] == "You have won a £500 prize"
    assert corpus.table["3"].to_pylist() == ["", " or it’s free", ""]


@pytest.mark.parametrize("third", ['a 5" disk drive', 'ends with a quote"', '"Well" she said'])
@pytest.mark.parametrize("name", ["a.tsv", "Collection"])
def test_stray_quotes_between_tabs_are_text(saved, name, third):
    texts = ['"starts with a quote', "plain words here", third]
    content = "".join(f"{label}\t{text}\n" for label, text in zip(["ham", "spam", "ham"], texts, strict=True))
    assert read_corpus(saved(name, content)).texts == texts


@pytest.mark.parametrize("separator", ",\t")
def test_line_breaks_inside_quotes_are_text(saved, separator):
    rows = [("\nWhere is\nmy card?", "arrival"), ("It is lost", "lost")]
    assert pairs(read_corpus(saved("a.csv", written(rows, ("text", "category"), delimiter=separator)))) == rows


@pytest.mark.parametrize("later", ["b,more\n", 'b,"quoted, later"\nb,more\n'])
def test_a_quote_that_never_closes_is_refused_with_its_line(saved, later):
    with pytest.raises(MaxentError, match=r"a\.csv:4: a quote"):
        read_corpus(saved("a.csv", 'label,text\na,"two\nlines"\na,"never closed\n' + later))


@pytest.mark.parametrize("row", ["one, too many,a", "the rest of a broken line"])
def test_a_row_of_the_wrong_width_is_refused_with_its_line(saved, row):
    with pytest.raises(MaxentError, match=r"a\.csv:6: this row has"):
        read_corpus(saved("a.csv", written() + row + "\n"))


def test_a_short_row_is_filled_and_counted(saved):
    with pytest.warns(MaxentWarning, match="1 row with too few cells.*line 3"):
        assert cells(saved("a.csv", "text,label,note\nx,a,n\ny,b\n")) == [["x", "a", "n"], ["y", "b", ""]]


@pytest.mark.parametrize("size", [200_000, 5_000_000])
def test_a_huge_cell_is_read(saved, size):
    rows = [("word, " * (size // 6), "a"), *ROWS]
    assert pairs(read_corpus(saved("a.csv", written(rows)))) == rows


@pytest.mark.parametrize("filler", ["x", "x\n"])
@pytest.mark.parametrize("block", [512, 2**20])
def test_a_document_past_the_limit_is_refused(saved, monkeypatch, filler, block):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 1000)
    monkeypatch.setattr(files, "BATCH_BYTES", block)
    with pytest.raises(MaxentError, match=r"(:6|row 5): a document is larger"):
        read_corpus(saved("a.csv", written([*ROWS, (filler * 5000, "a")])))


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("zip", zipped)])
def test_an_archive_past_the_limit_is_refused(saved, monkeypatch, suffix, pack):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10_000)
    monkeypatch.setattr(files, "BATCH_BYTES", 4096)
    with pytest.raises(MaxentError, match="unpacks to more"):
        read_corpus(saved(f"a.csv.{suffix}", pack(written(ROWS * 1000).encode())))


def test_columns_separated_by_spaces_are_read_once_named(saved):
    path = saved("devset", "1 eat soup with spoon V\n2 eat soup with 1,000 N\n")
    corpus = read_corpus(path, text=[], columns=["id", "verb", "noun1", "prep", "noun2", "label"])
    assert (corpus.text, corpus.labels, corpus.table["noun2"].to_pylist()) == ((), ["V", "N"], ["spoon", "1,000"])


def test_a_first_row_in_doubt_needs_the_header_option(saved):
    path = saved("a.csv", "How was your visit to us today?,Mood\n" + written(header=None))
    with pytest.raises(MaxentError, match="--header or --no-header"):
        read_corpus(path)
    assert pairs(read_corpus(path, header=True)) == ROWS
    assert len(read_corpus(path, header=False)) == 5


@pytest.mark.parametrize("second", ["question", "statement"])
def test_a_label_that_is_also_a_usual_column_name_is_not_a_header(saved, second):
    content = f"question,Where is my parcel right now\n{second},It came this morning\nstatement,It is here now\n"
    assert len(read_corpus(saved("a.csv", content + "question,Who signed for it\n"))) == 4


def test_data_that_holds_usual_column_names_does_not_make_titles_of_the_rows_above(saved):
    assert len(cells(saved("a.csv", "where is it,a\ncomment,topic\nit is here,a\nit is gone,topic\n"))) == 4


def test_a_blank_line_in_one_column_is_a_row(saved):
    assert cells(saved("a.csv", 'text\n"a, b"\n\nc; d\n')) == [["a, b"], [""], ["c; d"]]


def test_one_column_with_no_header_keeps_its_first_row(saved):
    assert cells(saved("a.csv", "hello\nwhere is my card\nit is lost\n"))[0] == ["hello"]


def test_batches_are_bounded_and_alike(saved, monkeypatch):
    monkeypatch.setattr(files, "BATCH_BYTES", 1024)
    tables = list(read_batches(saved("a.csv", written(ROWS * 500)), Reading()))
    assert sum(map(len, tables)) == 2000
    assert max(map(len, tables)) < 50
    assert all(table.schema.equals(tables[0].schema, check_metadata=True) for table in tables)


@pytest.mark.parametrize("seed", range(150))
def test_what_the_csv_module_writes_is_read_back_wherever_blocks_end(saved, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(files, "BATCH_BYTES", rng.choice([40, 61, 200, 2**20]))
    pieces = [*'ab,;\t" é猫\x85\u2028', "\n", "\r\n", '""']
    rows = [[f"r{n}", *("x" + "".join(rng.choices(pieces, k=rng.randrange(6))) for _ in "ab")] for n in range(30)]
    dialect = {
        "delimiter": rng.choice(",;\t|"),
        "lineterminator": rng.choice(["\n", "\r\n"]),
        "quoting": rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    }
    encoding = rng.choice(["utf-8", "utf-16", "gb18030"])
    path = saved("a.csv", written(rows, ("id", "text", "label"), **dialect).encode(encoding))
    assert cells(path, encoding=encoding) == rows


def test_quoting_found_regular_ends_where_a_strict_parser_ends():
    rng, regular = random.Random(0), 0
    for _ in range(5000):
        text = "".join(rng.choices('a,"\n', k=rng.randrange(12))) + "\n"
        quoting = scan_quotes(text.encode(), ",")
        if quoting.regular:
            regular += 1
            lines = text.splitlines(keepends=True)
            reader, done = csv.reader(lines, strict=True), 0
            try:
                for _ in reader:
                    done = reader.line_num
            except csv.Error as error:
                assert "end of data" in str(error)
            assert quoting.end == len("".join(lines[:done]))
    assert regular > 1000


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.json", "a.svm", "a.events", "a.ft", "a"])
def test_arbitrary_content_is_read_or_refused_with_a_message(saved, name):
    warnings.simplefilter("ignore", MaxentWarning)
    rng = random.Random(name)
    pieces = [*'a1,;\t" :{}[]#é\0', "\n", "\n", "\r", "text", "label", "__label__", "1:2 ", '{"text":', "sep=;\n"]
    for _ in range(150):
        path = saved(name, "".join(rng.choices(pieces, k=rng.randrange(14))))
        try:
            corpus = read_corpus(path)
        except MaxentError as error:
            assert str(path) in str(error)
        else:
            assert len(corpus.texts) == len(corpus.labels) == len(corpus.rows) > 0


@pytest.mark.parametrize(
    "content",
    [
        'text,label\nodd fee,a\n"late box,b\nwrong bill,a\nlost box,b\nmy screen is 5",a\n',
        'label,text\na,odd fee\nb,"late box\na,wrong bill\nb,lost box\na,my screen is 5"',
        'text,label\nodd fee,a\n"late box,b\nwrong, odd bill,a\nlost box,b\nmy screen is 5",a\n',
        'text,label\nodd fee,a\nlate box,"b\nwrong bill,a\nlost box,b\nmy screen,a"\n',
        'id;text;label\r\n1;odd fee;a\r\n2;"late box;b\r\n3;wrong bill;c\r\n4;lost box;d\r\n5;a 5";e\r\n',
    ],
)
def test_two_stray_quotes_do_not_merge_rows(saved, content):
    path = saved("a.csv", content)
    with pytest.raises(MaxentError, match=r"a\.csv:3: a quote opens here and closes 3 lines further on"):
        read_corpus(path)
    assert len(cells(path, quotes=True)) == 2
    assert len(cells(saved("b.csv", content.replace(", odd", "")), quotes=False)) == 5


def test_prose_with_a_comma_on_each_line_is_one_text(saved):
    rows = [("Hello, team\nmy card, again\nThanks,\nBye", "billing"), ("Hello, support\nfix it", "billing")]
    assert pairs(read_corpus(saved("a.csv", written(rows + ROWS)))) == rows + ROWS
