"""YAML as a tree of dicts, lists and strings that remembers its lines.

PyYAML parses, but gives no types: its rules read `no` as false, `010` as 8 and `1e-4` as text. Scalars stay as
typed, and the config's schema converts them.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from maxent import limits
from maxent.errors import MaxentError

KeyPath = tuple[str | int, ...]

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_STANDARD_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"null": (type(None),), "bool": (bool,), "int": (int,), "float": (int, float)}


class Plain(str):
    """A scalar written without quotes, which may therefore stand for a number or a boolean."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class _Node:
    """`size` and `depth` are those of the value with its aliases expanded. A mapping's value has its key's line."""

    value: "str | list[_Node] | dict[str, _Node] | None"
    line: int
    size: int = 1
    depth: int = 0

    def at(self, line: int) -> "_Node":
        return _Node(self.value, line, self.size, self.depth)

    def data(self) -> Any:
        """A fresh copy, so that changing one use of an anchor leaves the others alone."""
        if isinstance(self.value, dict):
            return {key: child.data() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.data() for child in self.value]
        return self.value


class Located:
    """A file's `data` (None for an empty file), and where in the file each part of it is."""

    def __init__(self, root: _Node) -> None:
        self.data: Any = root.data()
        self._root = root

    def line(self, key_path: Iterable[str | int]) -> int:
        """The line, from 1, of the deepest part of the path that exists."""
        node = self._root
        for key in key_path:
            if isinstance(node.value, dict) and str(key) in node.value:
                node = node.value[str(key)]
            elif isinstance(node.value, list) and isinstance(key, int) and 0 <= key < len(node.value):
                node = node.value[key]
            else:
                break
        return node.line


def read_yaml(path: str | os.PathLike[str]) -> Located:
    """Read a file of one YAML document, in UTF-8 or, with a byte-order mark, UTF-16."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(limits.YAML_BYTES + 1)
    except OSError as error:
        raise MaxentError(f"{path}: cannot read the file ({error.strerror}). Check the path.") from None
    if len(content) > limits.YAML_BYTES:
        raise MaxentError(f"{path}: over the {limits.YAML_BYTES:,} bytes allowed for YAML. Is it data, not a config?")
    return parse_yaml(content, str(path), limits.YAML_NODES)


def parse_yaml(content: bytes, source: str, most_values: int) -> Located:
    """Parse one YAML document, which may hold `most_values` values once its aliases are expanded."""
    try:
        return Located(_parse(content, most_values))
    except _Fault as fault:
        raise MaxentError(f"{source}:{fault.line}: {fault}") from None


def parse_override(override: str) -> tuple[KeyPath, Any]:
    """The path and the value of `a.b=value`. A part of the path that is a number, as in `features.0`, is an int.

    A value that opens with a bracket or a quote is YAML. Any other is one scalar, so `#` and `|` need no quotes.
    """
    name, equals, text = (part.strip(" ") for part in override.partition("="))
    keys = name.split(".")
    if not equals or not all(keys):
        raise MaxentError(f"--set {override}: expected key=value, such as l2=0.1 or corpus.label=queue.")
    path = tuple(int(key) if re.fullmatch(r"0|[1-9][0-9]{0,8}", key) else key for key in keys)
    if not text.startswith(("[", "{", "'", '"')):
        return path, _plain(text)
    try:
        return path, _parse(text.encode(errors="surrogatepass"), limits.YAML_NODES).data()
    except _Fault as fault:
        raise MaxentError(f"--set {override}: {fault}") from None


def untyped(value: Any) -> Any:
    """`value` with its `Plain` scalars read by YAML 1.2's core schema, for places with no declared type.

    Keys stay strings, since they are names or labels.
    """
    if isinstance(value, dict):
        return {key: untyped(child) for key, child in value.items()}
    if isinstance(value, list):
        return [untyped(child) for child in value]
    if not isinstance(value, Plain):
        return value
    if re.fullmatch(r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+", value):
        try:
            return int(value, {"0o": 8, "0x": 16}.get(value[:2], 10))
        except ValueError:
            raise MaxentError(f"The number {value[:20]}… is too long. If it is text, put it in quotes.") from None
    if re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", value):
        return float(value)
    if re.fullmatch(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", value):
        return float(value.replace(".", ""))
    return _BOOLEANS.get(value, str(value))


class _Fault(Exception):
    """A mistake in the YAML, whose source the caller names."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def _parse(content: bytes, most_values: int) -> _Node:
    try:
        return _Builder(content, most_values).document()
    except yaml.reader.ReaderError as error:
        # PyYAML counts bytes up to one that it cannot decode, but characters up to one that YAML forbids.
        forbidden = error.encoding == "unicode"
        offset = content.find(chr(error.character).encode()) if forbidden else error.position
        what = f"YAML does not allow the character U+{error.character:04X}" if forbidden else "this is not UTF-8"
        raise _Fault(len((content[:offset] + b".").splitlines()), f"{what}. Save it as plain UTF-8 text.") from None
    except yaml.MarkedYAMLError as error:
        if error.problem_mark:
            _refuse_no_break_spaces(error.problem_mark.buffer or "", 1)
        raise _syntax_fault(error) from None


def _refuse_no_break_spaces(text: str, first_line: int) -> None:
    """Text pasted from a web page has them as indentation or after a colon, where YAML takes them for letters."""
    if found := re.search(r"(^ *-?|:)\xa0", text, re.MULTILINE):
        line = first_line + text.count("\n", 0, found.start())
        raise _Fault(line, "a no-break space (U+00A0) stands where YAML needs an ordinary one. Retype the space.")


def _syntax_fault(error: yaml.MarkedYAMLError) -> _Fault:
    line, problem = _line(error.problem_mark), str(error.problem)
    if "'\\t'" in problem:
        return _Fault(line, "YAML does not allow a tab here. Use spaces.")
    if "'`'" in problem:
        return _Fault(line, "a backtick cannot start a value. Remove Markdown's ``` lines, or use quotes.")
    if error.context and error.context_mark:
        problem += f" ({error.context} that starts on line {_line(error.context_mark)})"
    if "escape" in problem:
        return _Fault(line, f"{problem}. Put text with backslashes, such as a Windows path, in single quotes.")
    return _Fault(line, f"{problem}. Check the indentation, brackets and quotes, and that a space follows each colon.")


class _Builder:
    """Builds nodes from the parser's events, and checks the limits as it goes, before any alias is expanded."""

    def __init__(self, content: bytes, most_values: int) -> None:
        self._parser = yaml.SafeLoader(content)
        self._anchors: dict[str, _Node | None] = {}
        self._size, self._most_values = 0, most_values

    def document(self) -> _Node:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return _Node(None, 1)
        root = self._node(self._next(), 0)
        self._next()
        if not isinstance(following := self._next(), yaml.StreamEndEvent):
            raise _Fault(_line(following.start_mark), "a second document starts here. Remove the '---'.")
        return root

    def _next(self) -> Any:
        try:
            return self._parser.get_event()  # type: ignore[no-untyped-call]
        except (ValueError, OverflowError):
            # PyYAML lets these out for an escape past the end of Unicode, as in "C:\Ubadc0ffe".
            raise _Fault(self._parser.line + 1, "a number or an escape is out of range. Use single quotes.") from None

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := self._next(), yaml.CollectionEndEvent):
            yield event

    def _node(self, event: Any, depth: int) -> _Node:
        line = _line(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            node = self._anchored(str(event.anchor), line)
            self._count(node.size, depth + node.depth, line)
            return node.at(line)
        if isinstance(event, yaml.ScalarEvent):
            self._count(1, depth, line)
            node = _Node(_scalar(event, line), line)
        else:
            node = self._collection(event, depth + 1, line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, event: Any, depth: int, line: int) -> _Node:
        size_before = self._size
        self._count(1, depth, line)
        if event.anchor:
            self._anchors[event.anchor] = None
        value: list[_Node] | dict[str, _Node]
        if isinstance(event, yaml.SequenceStartEvent):
            _tag(event, ("seq",), line)
            value = [self._node(item, depth) for item in self._until_end()]
        else:
            _tag(event, ("map",), line)
            value = self._mapping(depth)
        children = value.values() if isinstance(value, dict) else value
        return _Node(value, line, self._size - size_before, 1 + max((child.depth for child in children), default=0))

    def _mapping(self, depth: int) -> dict[str, _Node]:
        own: dict[str, _Node] = {}
        merges = False
        for event in self._until_end():
            key = self._node(event, depth)
            name = event.value if isinstance(event, yaml.ScalarEvent) else key.value
            if not isinstance(name, str):
                raise _Fault(key.line, "a key must be a name, not a list or a mapping. Put it in quotes.")
            if name in own:
                raise _Fault(key.line, f"'{name}' is given twice, on lines {own[name].line} and {key.line}. Keep one.")
            merges |= name == "<<" and isinstance(key.value, Plain)
            own[str(name)] = self._node(self._next(), depth).at(key.line)
        return _merged(own.pop("<<")) | own if merges else own

    def _anchored(self, name: str, line: int) -> _Node:
        if name not in self._anchors:
            raise _Fault(line, f"no anchor &{name} comes before *{name}. If this is text, put it in quotes.")
        if (node := self._anchors[name]) is None:
            raise _Fault(line, f"*{name} is inside the value that it stands for, which would never end. Remove it.")
        return node

    def _count(self, size: int, depth: int, line: int) -> None:
        self._size += size
        if depth > limits.YAML_DEPTH:
            raise _Fault(line, f"nested more than {limits.YAML_DEPTH} deep, aliases included. Use fewer levels.")
        if self._size > self._most_values:
            raise _Fault(line, f"more than {self._most_values:,} values, aliases included. Use fewer.")


def _merged(sources: _Node) -> dict[str, _Node]:
    """The entries that a `<<` key brings in. Among several mappings, the earlier wins."""
    entries: dict[str, _Node] = {}
    for source in sources.value if isinstance(sources.value, list) else [sources]:
        if not isinstance(source.value, dict):
            raise _Fault(source.line, "'<<' merges mappings. Give it one, such as *defaults, or a list of them.")
        for name, node in source.value.items():
            entries.setdefault(name, node)
    return entries


def _scalar(event: yaml.ScalarEvent, line: int) -> str | None:
    tag = _tag(event, ("str", *_TAGGED_TYPES), line)
    if tag in _TAGGED_TYPES:
        if type(untyped(_plain(event.value))) not in _TAGGED_TYPES[tag]:
            raise _Fault(line, f"'{event.value}' is not a valid !!{tag}. Correct it, or remove the tag.")
    elif tag or event.style:
        return str(event.value)
    _refuse_no_break_spaces(event.value, line)
    return _plain(event.value)


def _plain(text: str) -> Plain | None:
    return None if text in _NULLS else Plain(text)


def _tag(event: Any, allowed: tuple[str, ...], line: int) -> str:
    """The short name of the event's tag, or "" if it has none."""
    if event.tag is None:
        return ""
    if event.tag not in [_STANDARD_TAG + name for name in allowed]:
        written = event.tag.replace(_STANDARD_TAG, "!!")
        raise _Fault(line, f"the tag '{written}' is not supported here. Remove it or, if it is text, use quotes.")
    return str(event.tag.removeprefix(_STANDARD_TAG))


def _line(mark: Any) -> int:
    return int(mark.line) + 1
