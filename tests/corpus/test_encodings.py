import random

import pytest

from maxent.corpus import files
from maxent.corpus.options import Reading
from maxent.corpus.reading import read_batches, read_corpus
from maxent.errors import MaxentError

SENTENCES = {
    "cp1252": "Le café était très bon, mais la crème brûlée coûtait £8… déjà trop chère",
    "cp1250": "Zażółć gęślą jaźń, przesyłka nie dotarła i proszę o zwrot pieniędzy",
    "cp1251": "Посылка не пришла вовремя, прошу вернуть деньги на мою карту",
    "gb18030": "送餐速度很快，味道也很好，下次还会再来这家店",
    "big5": "這家餐廳的服務態度很好，下次還會再來這裡吃飯",
    "cp932": "注文した商品がまだ届いていません。確認をお願いします",
    "cp949": "주문한 상품이 아직 도착하지 않았습니다 확인 부탁드립니다",
    "cp1253": "Το δέμα δεν έφτασε ακόμα και θέλω να μου επιστρέψετε τα χρήματα",
    "cp1254": "Siparişim hâlâ gelmedi, lütfen ücreti kartıma geri yükleyin çünkü çok geç kaldı ve ürün kırık",
    "cp1255": "החבילה עדיין לא הגיעה ואני מבקש לקבל את הכסף בחזרה",
    "cp1256": "لم يصل الطرد حتى الآن وأريد استرداد المبلغ إلى بطاقتي",
    "cp1257": "Siuntinys dar neatvyko, prašau grąžinti pinigus į mano kortelę, nes užsakymas vėluoja",
    "cp874": "พัสดุยังมาไม่ถึง กรุณาคืนเงินเข้าบัตรของฉันด้วย",
    "koi8-r": "Посылка не пришла вовремя, прошу вернуть деньги на мою карту",
    "euc_jis_2004": "注文した商品がまだ届いていません。確認をお願いします",
    "mac-roman": "Le café était très bon, mais la crème brûlée était déjà trop chère à mon goût",
}


def lines_of(path, **options):
    return [text for table in read_batches(path, Reading(format="lines", **options)) for text in table[0].to_pylist()]


@pytest.mark.parametrize("encoding", SENTENCES)
def test_a_legacy_encoding_is_found_and_named(saved, encoding):
    corpus = read_corpus(saved("a.tsv", f"label\treview\n1\t{SENTENCES[encoding]}\n".encode(encoding)))
    assert corpus.texts == [SENTENCES[encoding]]
    assert any(encoding in note for note in corpus.notes)


@pytest.mark.parametrize("block", [2**16, 2**23])
def test_the_only_telling_bytes_may_come_late(saved, monkeypatch, block):
    monkeypatch.setattr(files, "BATCH_BYTES", block)
    content = "plain words in a row\n" * 20_000 + SENTENCES["cp1251"]
    assert lines_of(saved("a", content.encode("cp1251")))[-1] == SENTENCES["cp1251"]


def test_valid_utf8_is_utf8_however_short(saved):
    rng = random.Random(0)
    texts = ["é", "£", "猫", "👍", "Ã©", "BMé", "ID3 é", "%PDF-é", '<meta charset="windows-1252">é', "a\0é", "+AGE-é"]
    texts += ["".join(chr(rng.randrange(0xA0, 0xD7FF)) for _ in range(rng.randint(1, 3))) for _ in range(200)]
    for text in texts:
        assert lines_of(saved("a", text)) == [text]


def test_the_option_overrides_detection(saved):
    assert lines_of(saved("a", "αβγ".encode("iso8859-7")), encoding="iso8859-7") == ["αβγ"]


def test_a_wrong_encoding_is_refused_with_the_line(saved):
    with pytest.raises(MaxentError, match=r"a:3: byte 0xe9 is not utf-8"):
        lines_of(saved("a", b"one\ntwo\ncaf\xe9 au lait\n"), encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-9", "base64"])
def test_an_unknown_encoding_is_refused(saved, encoding):
    with pytest.raises(MaxentError, match="no encoding"):
        lines_of(saved("a", "x"), encoding=encoding)


def test_only_newlines_and_returns_end_a_line(saved):
    assert lines_of(saved("a", "a\x85b\u2028c\x0cd\r\n\re\n")) == ["a\x85b\u2028c\x0cd", "", "e"]
