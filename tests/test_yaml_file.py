import math

import pydantic
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from maxent import limits
from maxent.config.yaml_file import Plain, parse_override, read_yaml, untyped
from maxent.errors import MaxentError

CONFIG = """\
# A comment
corpus: {train: café.csv}
features:
  - words
  - chars:
      ngrams:
        - 2
        - 5
tol: 1e-4
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "config.yaml"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_yaml(path)

    return read


def test_scalars_stay_as_typed(read):
    data = read("[yes, no, 010, 1.10, None, 2020-01-01, '7', 'null', !!str 8]").data
    assert data == ["yes", "no", "010", "1.10", "None", "2020-01-01", "7", "null", "8"]
    assert [type(item) for item in data] == [Plain] * 6 + [str] * 3


def test_nulls_are_none_except_as_keys(read):
    assert read("a: null\nb: ~\nc:\nnull: ''").data == {"a": None, "b": None, "c": None, "null": ""}
    assert read("# nothing\n").data is None


def test_a_schema_converts_scalars_where_it_expects_to(read):
    schema = pydantic.TypeAdapter(tuple[float, bool, int, list[str]])
    assert schema.validate_python(read("[1e-4, true, 5, [no, 010]]").data) == (1e-4, True, 5, ["no", "010"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("010", 10), ("-3", -3), ("0o17", 15), ("0xFF", 255), ("1e-4", 1e-4), ("2.", 2.0), ("-.inf", -math.inf)],
        *[("true", True), ("FALSE", False), ("!!float '1.5'", 1.5), ("'5'", "5")],
        *[(text, text) for text in ("yes", "1_000", "1:30", "nan", "٣", "1.2.3")],
    ],
)
def test_untyped_follows_the_core_schema(read, text, value):
    (result,) = untyped(read(f"1:\n- {text}").data)["1"]
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ((), 2),
        (("tol",), 9),
        (("tol", "deeper"), 9),
        (("features",), 3),
        (("features", 7), 3),
        (("features", 1, "chars", "ngram"), 5),
        (("features", 1, "chars", "ngrams", 1), 8),
    ],
)
def test_a_path_has_the_line_of_its_deepest_existing_part(read, path, line):
    assert read(CONFIG).line(path) == line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_byte_order_marks_and_line_ends_change_nothing(read, encoding, line_end):
    located = read(("\ufeff" + CONFIG.replace("\n", line_end)).encode(encoding))
    assert (located.data, located.line(["tol"])) == (read(CONFIG).data, 9)


def test_aliases_and_merges_agree_with_pyyaml_and_are_copies(read):
    text = "a: &a {x: [p], y: q}\nb: &b {y: r, z: s}\nc:\n  z: t\n  <<: [*a, *b]\nd: *a\ne: {<<: *b}\nf: {'<<': u}"
    located = read(text)
    assert located.data == yaml.safe_load(text)
    assert (located.line(["c", "y"]), located.line(["c", "z"]), located.line(["d"])) == (1, 4, 6)
    located.data["d"]["x"].clear()
    assert located.data["a"]["x"] == ["p"]


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 10}]\n" for i in range(20))
ALIAS_TOWER = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(50))
FAULTS = [
    ("l2: 1\ntol: 2\n'l2': 3", ":3: 'l2' is given twice, on lines 1 and 3"),
    ("a:\n\tb: 1", ":2: .* tab"),
    ("a:\n  b:\xa01\n  c: 2", ":2: a no-break space"),
    ("a:\n\xa0\xa0b: 1", ":2: a no-break space"),
    ("```yaml\na: 1\n```", ":1: .*Markdown"),
    ("a: [1, 2\nb: 3", ":2: .*starts on line 1"),
    ("a: 1\nb: c: d", ":2: mapping values"),
    ('a: "C:\\data"', ":1: .*single quotes"),
    ('a: 1\nb: "\\UFFFFFFFF"', ":2: .*out of range"),
    ("a: 1\nb: !!python/tuple [1]", ":2: the tag '!!python/tuple'"),
    ("a: !include b.yaml", ":1: the tag '!include'"),
    ("a: !!int many", ":1: 'many' is not a valid !!int"),
    ("a: 1\n---\nb: 2", ":2: a second document"),
    ("[a]: 1", ":1: a key must be a name"),
    ("a: *b", ":1: no anchor &b"),
    ("a: &a\n  b: *a", r":2: \*a is inside"),
    ("<<: text", ":1: '<<' merges mappings"),
    ("a: 1\nb: café au lait".encode("cp1252"), ":2: this is not UTF-8"),
    ("a: éééééééé\nb: \x07", r":2: .*U\+0007"),
    ("[" * 100_000, ":1: nested more than"),
    (ALIAS_TOWER, ":32: nested more than"),
    (ALIAS_BOMB, ":6: more than 100,000 values"),
    ("#" * (limits.YAML_BYTES + 1), ": over the .* bytes"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named_with_its_file_and_line(read, content, message):
    with pytest.raises(MaxentError, match=r"config\.yaml" + message):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(MaxentError, match=r"absent\.yaml: cannot read"):
        read_yaml(tmp_path / "absent.yaml")


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("ab :#-'\"\n\t~é很"),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("ab1 :<"), inner),
        max_leaves=10,
    )
)
def test_what_pyyaml_writes_is_read_back(read, value):
    assert untyped(read(yaml.safe_dump(value)).data) == value


@pytest.mark.parametrize(
    ("override", "path", "value"),
    [
        ("l2=1e-4", ("l2",), 1e-4),
        ("corpus.label = a=b #1", ("corpus", "label"), "a=b #1"),
        ("corpus.separator=|", ("corpus", "separator"), "|"),
        ("features.1.chars={ngrams: [2, 5]}", ("features", 1, "chars"), {"ngrams": [2, 5]}),
        ("a.01='5'", ("a", "01"), "5"),
        ("l1=", ("l1",), None),
    ],
)
def test_overrides(override, path, value):
    found_path, found = parse_override(override)
    assert (found_path, untyped(found)) == (path, value)


@pytest.mark.parametrize("override", ["l2", "=1", "a..b=1", "a=[1", "a={b: 1, b: 2}"])
def test_a_malformed_override_is_quoted_in_its_error(override):
    with pytest.raises(MaxentError) as caught:
        parse_override(override)
    assert str(caught.value).startswith(f"--set {override}: ")
