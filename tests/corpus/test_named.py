import hashlib
import io
import os
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from maxent import limits
from maxent.corpus.catalogue import named
from maxent.corpus.catalogue.download import catalogue
from maxent.corpus.catalogue.named import named_corpus, splits_of
from maxent.errors import MaxentError

# For each corpus: files laid out as its publishers lay them out, and the first training row that they should give.
PUBLISHED = {
    "20newsgroups": (
        {"20news-bydate-train/sci.med/1": b"caf\xe9", "20news-bydate-test/sci.med/2": b"x"},
        ("café", "sci.med"),
    ),
    "banking77": (
        {"train.csv": b'text,category\r\n"a,\nb",lost\r\n', "test.csv": b"text,category\r\nx,lost\r\n"},
        ("a,\nb", "lost"),
    ),
    "imdb": (
        {"aclImdb/train/unsup/0.txt": b"no", "aclImdb/train/pos/1.txt": b"fine", "aclImdb/test/neg/1.txt": b"x"},
        ("fine", "pos"),
    ),
    "movie_reviews": ({"movie_reviews/README": b"no", "movie_reviews/neg/cv0.txt": b"dull"}, ("dull", "neg")),
    "names": ({"names/README": b"no", "names/female.txt": b"Ada \n\n"}, ("Ada", "female")),
    "ppattach": (
        {f"ppattach/{name}": b"0 eat soup with spoon V\n" for name in ("training", "devset", "test")},
        ("eat soup with spoon", "V"),
    ),
    "reuters21578": (
        {"reuters/cats.txt": b"training/1 tea tin\ntest/2 tea\n", "reuters/training/1": b"up", "reuters/test/2": b"x"},
        ("up", ("tea", "tin")),
    ),
    "trec": (
        {"qc/train.txt": b"HUM:ind Who is she ?\n", "qc/test.txt": b"LOC:city Where ?\n"},
        ("Who is she ?", "HUM"),
    ),
}
REAL_CORPORA = os.environ.get("MAXENT_CORPORA")


def packed(name, members):
    out = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(out, "w") as archive:
            for member, data in members.items():
                archive.writestr(member, data)
    elif name.endswith(".tar.gz"):
        with tarfile.open(fileobj=out, mode="w:gz") as archive:
            for member, data in members.items():
                info = tarfile.TarInfo(member)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return out.getvalue() or members[name]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The files of a loopback server, at which every address in the catalogue now points."""
    content = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in content else 404)
            self.end_headers()
            self.wfile.write(content.get(self.path, b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:

        def local(entry, file):
            data = content[f"/{file['name']}"] = packed(file["name"], PUBLISHED[entry.name][0])
            url = f"http://127.0.0.1:{server.server_port}/{file['name']}"
            return {**file, "url": url, "hash": hashlib.sha256(data).hexdigest()}

        entries = [replace(entry, files=[local(entry, file) for file in entry.files]) for entry in catalogue()]
        monkeypatch.setattr(named, "catalogue", lambda: entries)
        monkeypatch.delenv("MAXENT_CORPORA", raising=False)
        monkeypatch.setenv("MAXENT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield content
        server.shutdown()


@pytest.mark.parametrize("name", [entry.name for entry in catalogue() if entry.files])
def test_a_corpus_is_downloaded_once_and_converted(served, name):
    corpus = named_corpus(name)
    assert list(zip(corpus.texts, corpus.labels, strict=True)) == [PUBLISHED[name][1]]
    served.clear()
    assert {len(named_corpus(name, split)) for split in splits_of(name)} == {1}


def test_a_changed_download_is_refused_and_not_kept(served, tmp_path):
    served["/qc.zip"] += b"x"
    with pytest.raises(MaxentError, match="checksum is wrong"):
        named_corpus("trec")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_failed_download_says_where_to_put_the_file(served, saved):
    archive = served.pop("/qc.zip")
    with pytest.raises(MaxentError, match="cannot download") as raised:
        named_corpus("trec")
    assert raised.value.__cause__.response.raw.closed
    assert str(saved("cache/corpora/trec/downloads/qc.zip", archive)) in str(raised.value)
    assert named_corpus("trec", label="fine").labels == ["HUM:ind"]


def test_a_download_past_the_limit_is_refused(served, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 5)
    with pytest.raises(MaxentError, match="unpacks to more"):
        named_corpus("imdb")


@pytest.mark.parametrize("name", ["imdb", "mine"])
def test_the_user_s_folder_comes_first_and_may_hold_any_corpus(served, saved, tmp_path, monkeypatch, name):
    saved(f"own/{name}/train.csv", "text,label\nx,own\n")
    saved(f"own/{name}/dev.jsonl", '{"text": "y", "label": "own"}')
    saved(f"own/{name}/README.md", "about")
    monkeypatch.setenv("MAXENT_CORPORA", str(tmp_path / "own"))
    assert (splits_of(name), named_corpus(name).labels) == (("train", "dev"), ["own"])


@pytest.mark.parametrize(
    ("name", "split", "message"),
    [("imbd", "train", "Did you mean 'imdb'"), ("r8", "train", "r8/train.jsonl.gz"), ("names", "test", "no split")],
)
def test_what_cannot_be_had_is_explained(served, name, split, message):
    with pytest.raises(MaxentError, match=message):
        named_corpus(name, split)


@pytest.mark.skipif(not REAL_CORPORA, reason="needs MAXENT_CORPORA")
@pytest.mark.parametrize(
    ("name", "rows", "multilabel"), [("banking77", 3080, False), ("ppattach", 3097, False), ("cooking", 3000, True)]
)
def test_real_corpora_have_their_published_sizes(name, rows, multilabel):
    corpus = named_corpus(name, "test")
    assert (len(corpus), corpus.multilabel) == (rows, multilabel)
