"""YAML as a tree of dicts, lists and strings that remembers its lines.

PyYAML parses, but gives no types: its rules read `no` as false, `010` as 8 and `1e-4` as text. Scalars stay as
typed, and the config's schema converts them.
"""

import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from maxent import limits
from maxent.errors import MaxentError

KeyPath = tuple[str | int, ...]

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_STANDARD_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"!!null": (type(None),), "!!bool": (bool,), "!!int": (int,), "!!float": (int, float)}


class Plain(str):
    """A scalar written without quotes, which may therefore stand for a number or a boolean."""

    __slots__ = ()


class Located:
    """A YAML file's `data`, which is None for an empty file, and where in the file each part of it is."""

    def __init__(self, root: yaml.Node | None) -> None:
        self.data: Any = root and _data(root)
        self._root = root

    def line(self, key_path: Iterable[str | int]) -> int:
        """Return the line, from 1, of the deepest part of the path that exists. A mapping's value has its key's."""
        node = marked = self._root
        for key in key_path:
            if isinstance(node, yaml.MappingNode) and (entry := _entries(node).get(str(key))):
                marked, node = entry
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and 0 <= key < len(node.value):
                marked = node = node.value[key]
            else:
                break
        return _line(marked.start_mark) if marked else 1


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
        return _parse(content, most_values)
    except _Fault as fault:
        raise MaxentError(f"{source}:{fault.line}: {fault}") from None


def parse_override(override: str) -> tuple[KeyPath, Any]:
    """Return the path and the value of `a.b=value`. A part of the path that is a number, as in `features.0`, is an int.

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
        return path, _parse(text.encode(errors="surrogatepass"), limits.YAML_NODES).data
    except _Fault as fault:
        raise MaxentError(f"--set {override}: {fault}") from None


def untyped(value: Any) -> Any:
    """Return `value` with its `Plain` scalars read by YAML 1.2's core schema, for places with no declared type.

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


def _parse(content: bytes, most_values: int) -> Located:
    try:
        return Located(yaml.compose(content, partial(_Composer, most_values=most_values)))  # type: ignore[arg-type]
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
    """Refuse no-break spaces as indentation or after a colon, where pasted text has them and YAML sees letters."""
    if found := re.search(r"(^ *-?|:)\xa0", text, re.MULTILINE):
        line = first_line + text.count("\n", 0, found.start())
        raise _Fault(line, "a no-break space (U+00A0) stands where YAML needs an ordinary one. Retype the space.")


def _syntax_fault(error: yaml.MarkedYAMLError) -> _Fault:
    line, problem = _line(error.problem_mark), str(error.problem)
    if "'\\t'" in problem:
        return _Fault(line, "YAML does not allow a tab here. Use spaces.")
    if "another document" in problem:
        return _Fault(line, "a second document starts here. Remove the '---'.")
    if "'`'" in problem:
        return _Fault(line, "a backtick cannot start a value. Remove Markdown's ``` lines, or use quotes.")
    if error.context and error.context_mark:
        problem += f" ({error.context} that starts on line {_line(error.context_mark)})"
    if "escape" in problem:
        return _Fault(line, f"{problem}. Put text with backslashes, such as a Windows path, in single quotes.")
    return _Fault(line, f"{problem}. Check the indentation, brackets and quotes, and that a space follows each colon.")


class _Composer(yaml.BaseLoader):
    """PyYAML's composer, which gives no types here, and checks the limits before any alias is expanded."""

    def __init__(self, content: bytes, most_values: int) -> None:
        super().__init__(content)
        self._most_values, self._size, self._depth, self._deepest = most_values, 0, 0, 0
        self._extents: dict[str, tuple[int, int] | None] = {}
        """For each anchor, the size and the depth of its value, or None until that is complete."""

    def resolve(self, *_: Any) -> str:
        return ""

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (ValueError, OverflowError):
            # PyYAML lets these out for an escape past the end of Unicode, as in "C:\Ubadc0ffe".
            raise _Fault(self.line + 1, "a number or an escape is out of range. Use single quotes.") from None

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        name, line, size, depth, deepest = event.anchor, _line(event.start_mark), self._size, self._depth, self._deepest
        if isinstance(event, yaml.AliasEvent):
            if name not in self._extents:
                raise _Fault(line, f"no anchor &{name} comes before *{name}. If this is text, put it in quotes.")
            if (extent := self._extents[name]) is None:
                raise _Fault(line, f"*{name} is inside the value that it stands for, which would never end. Remove it.")
            self._count(*extent, line)
            return super().compose_node(parent, index)
        self._depth = self._deepest = depth + isinstance(event, yaml.CollectionStartEvent)
        self._count(1, 0, line)
        self.anchors.pop(name, None)  # YAML lets an anchor be defined again, and PyYAML would not.
        self._extents[name] = None
        node = super().compose_node(parent, index)
        self._extents[name] = self._size - size, self._deepest - depth
        self._depth, self._deepest = depth, max(deepest, self._deepest)
        return node

    def _count(self, size: int, depth: int, line: int) -> None:
        self._size, self._deepest = self._size + size, max(self._deepest, self._depth + depth)
        if self._deepest > limits.YAML_DEPTH:
            raise _Fault(line, f"nested more than {limits.YAML_DEPTH} deep, aliases included. Use fewer levels.")
        if self._size > self._most_values:
            raise _Fault(line, f"more than {self._most_values:,} values, aliases included. Use fewer.")


def _data(node: Any) -> Any:
    """Return a node as dicts, lists and strings. Each use of an anchor gets a copy of its own."""
    line, tag = _line(node.start_mark), node.tag.replace(_STANDARD_TAG, "!!")
    if tag not in ("", *{"mapping": ["!!map"], "sequence": ["!!seq"]}.get(node.id, ["!!str", *_TAGGED_TYPES])):
        raise _Fault(line, f"the tag '{tag}' is not supported here. Remove it or, if it is text, use quotes.")
    if isinstance(node, yaml.MappingNode):
        return {name: _data(value) for name, (_, value) in _entries(node).items()}
    if isinstance(node, yaml.SequenceNode):
        return list(map(_data, node.value))
    if tag in _TAGGED_TYPES and type(untyped(_plain(node.value))) not in _TAGGED_TYPES[tag]:
        raise _Fault(line, f"'{node.value}' is not a valid {tag}. Correct it, or remove the tag.")
    if tag not in _TAGGED_TYPES and (tag or node.style):
        return node.value
    _refuse_no_break_spaces(node.value, line)
    return _plain(node.value)


def _entries(mapping: yaml.MappingNode) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """Return the key and the value under each name. Of the mappings that a `<<` key merges in, the earlier wins."""
    own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in mapping.value:
        line = _line(key.start_mark)
        if isinstance(_data(key), list | dict):
            raise _Fault(line, "a key must be a name, not a list or a mapping. Put it in quotes.")
        if (name := key.value) in own:
            raise _Fault(
                line, f"'{name}' is given twice, on lines {_line(own[name][0].start_mark)} and {line}. Keep one."
            )
        own[name] = key, value
    if "<<" not in own or not isinstance(_data(own["<<"][0]), Plain):
        return own
    merged, (key, sources) = dict[str, tuple[yaml.Node, yaml.Node]](), own.pop("<<")
    for source in sources.value if isinstance(sources, yaml.SequenceNode) else [sources]:
        if not isinstance(source, yaml.MappingNode):
            raise _Fault(
                _line(key.start_mark), "'<<' merges mappings. Give it one, such as *defaults, or a list of them."
            )
        merged |= {name: entry for name, entry in _entries(source).items() if name not in merged}
    return merged | own


def _plain(text: str) -> Plain | None:
    return None if text in _NULLS else Plain(text)


def _line(mark: Any) -> int:
    return int(mark.line) + 1
