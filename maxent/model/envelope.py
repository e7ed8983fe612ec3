"""The bytes of a model file: a checksummed JSON header and flat arrays. docs/model-file.md describes the layout."""

import hashlib
import json
import lzma
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from maxent import limits
from maxent._util.memory import require_memory
from maxent._util.types import Array
from maxent.errors import MaxentError

MAGIC = b"\x89MAXENT\n"
VERSION = 2
_CHECKED_FROM = len(MAGIC) + 32
_SIZES = struct.Struct("<IIQQ")  # Version, whether the body is compressed, and the sizes of the header and the body.
_BODY_FROM = _CHECKED_FROM + _SIZES.size
_LARGE_BODY = 2**21
_DTYPES = ("|u1", "|i1", "<u2", "<i2", "<u4", "<i8", "<f2", "<f4")


def pack(header: dict[str, Any], arrays: Mapping[str, Array], compress: bool) -> bytes:
    listing = [(name, array.dtype.str, len(array)) for name, array in arrays.items()]
    text = json.dumps(header | {"arrays": listing}, allow_nan=False, separators=(",", ":")).encode()
    pieces = [
        memoryview(text),
        *(np.ascontiguousarray(array).data.cast("B") for array in arrays.values() if len(array)),
    ]
    body: list[Any] = [part for piece in pieces for part in (piece, bytes(-len(piece) % 8))]
    checked = [_SIZES.pack(VERSION, compress, len(text), sum(map(len, body)))]
    checked += [_compressed(b"".join(body))] if compress else body
    digest = hashlib.sha256()
    for piece in checked:
        digest.update(piece)
    return b"".join([MAGIC, digest.digest(), *checked])


def _compressed(body: bytes) -> bytes:
    """Shrinking packs a model several times, so a large one trades about 2% of its size for three times the speed."""
    hasty = {"mf": lzma.MF_HC4, "depth": 2, "nice_len": 16, "pb": 0, "dict_size": 2**20}
    options = {"id": lzma.FILTER_LZMA2, "preset": 6} | (hasty if len(body) > _LARGE_BODY else {})
    return lzma.compress(body, check=lzma.CHECK_NONE, filters=[options])


def check_magic(start: bytes, source: str) -> None:
    if start != MAGIC:
        damaged = MAGIC.startswith(start) or sum(a == b for a, b in zip(start, MAGIC, strict=False)) >= 6
        raise MaxentError(
            f"{source} is damaged: it does not start as a model file does. Copy it again, or train it again."
            if damaged
            else f"{source} is not a maxent model file. Name a file that 'maxent train' or model.save wrote."
        )


def unpack(content: Array, source: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """`content` is the file as writable bytes, and the arrays may be views of it. Malformed parts raise ValueError."""
    check_magic(content[: len(MAGIC)].tobytes(), source)
    if (
        len(content) < _BODY_FROM
        or hashlib.sha256(content[_CHECKED_FROM:].data).digest() != content[8:_CHECKED_FROM].tobytes()
    ):
        raise MaxentError(f"{source} is damaged: its checksum does not match. Copy it again, or train it again.")
    version, compressed, header_size, body_size = _SIZES.unpack(content[_CHECKED_FROM:_BODY_FROM].data)
    if not 1 <= version <= VERSION:
        raise MaxentError(
            f"{source} has format version {version}, and this maxent reads {VERSION}. Install a newer maxent."
        )
    if body_size > limits.UNPACKED_BYTES:
        raise MaxentError(f"{source} unpacks to {body_size:,} bytes, and the limit is {limits.UNPACKED_BYTES:,}.")
    body = content[_BODY_FROM:]
    if compressed:
        require_memory(2 * body_size, f"Unpacking {source}", "Load it on a larger machine.")
        try:
            body = np.frombuffer(
                bytearray(lzma.LZMADecompressor(memlimit=2**28).decompress(body.data, body_size)), np.uint8
            )
        except lzma.LZMAError as error:
            raise ValueError(str(error)) from error
    require_memory(32 * min(header_size, len(body)), f"Reading the header of {source}", "Load it on a larger machine.")
    header, arrays, at = json.loads(body[:header_size].tobytes()), {}, header_size
    for name, dtype, length in header["arrays"]:
        if dtype not in _DTYPES or type(length) is not int or length < 0:
            raise ValueError(f"array {name!r} is listed wrongly")
        at += -at % 8
        arrays[name] = np.frombuffer(body.data, dtype, length, at) if length else np.empty(0, dtype)
        at += arrays[name].nbytes
    return header, arrays
