"""A classifier as a model file: a checksummed JSON header and flat arrays, as docs/model-file.md describes.

Reading one runs no code that the file brings, and trusts none of its arrays.
"""

import hashlib
import json
import lzma
import struct
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from maxent import limits
from maxent._util.memory import require_memory
from maxent._util.types import Array
from maxent.classifier.classifier import Classifier, UpdateState
from maxent.classifier.fingerprint import fingerprint, probe_texts, require_storable_options
from maxent.classifier.summary import Summary
from maxent.errors import MaxentError, SettingError
from maxent.features.custom import Candidates, JointFeature
from maxent.features.function import Function
from maxent.features.plugins import supplied
from maxent.features.space import FeatureSpace, Vectoriser, Weighting
from maxent.features.specs import Resolver
from maxent.features.terms import Names
from maxent.features.text.tokeniser import FOLDINGS
from maxent.labels import LabelEncoder
from maxent.linear.sparse import offsets
from maxent.linear.weights import Pairs, Weights
from maxent.targets.base import TARGETS

MAGIC = b"\x89MAXENT\n"
VERSION = 2
_CHECKED_FROM = len(MAGIC) + 32
_SIZES = struct.Struct("<IIQQ")  # Version, whether the body is compressed, and the sizes of the header and the body.
_BODY_FROM = _CHECKED_FROM + _SIZES.size
_LARGE_BODY = 2**21
_DTYPES = ("|u1", "|i1", "<u2", "<i2", "<u4", "<i8", "<f2", "<f4")


def pack(header: dict[str, Any], arrays: Mapping[str, Array], compress: bool) -> bytes:
    """Return the bytes of a model file that holds this header and these arrays."""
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
    """Compress a body. Shrinking packs often, so a large one trades about 2% of its size for three times the speed."""
    hasty = {"mf": lzma.MF_HC4, "depth": 2, "nice_len": 16, "pb": 0, "dict_size": 2**20}
    options = {"id": lzma.FILTER_LZMA2, "preset": 6} | (hasty if len(body) > _LARGE_BODY else {})
    return lzma.compress(body, check=lzma.CHECK_NONE, filters=[options])


def check_magic(start: bytes, source: str) -> None:
    """Refuse a file whose first bytes are not those of a model file."""
    if start != MAGIC:
        damaged = MAGIC.startswith(start) or sum(a == b for a, b in zip(start, MAGIC, strict=False)) >= 6
        raise MaxentError(
            f"{source} is damaged: it does not start as a model file does. Copy it again, or train it again."
            if damaged
            else f"{source} is not a maxent model file. Name a file that 'maxent train' or model.save wrote."
        )


def unpack(content: Array, source: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the header and arrays of a model file, as views of its writable bytes. Malformed parts raise
    ValueError."""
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


def to_bytes(classifier: Classifier) -> bytes:
    """Return the model file of a classifier."""
    features = classifier.features
    classifier = classifier.take(
        features.vectoriser.sorted_columns(), features.joint.sorted_columns() if features.joint else None
    )
    features, weights, plugins = classifier.features, classifier.weights, features.plugins
    texts, joint = probe_texts(features, classifier.labels) if plugins else [], features.joint
    version = _tokeniser_version(features)
    header = {
        "tokeniser": version,
        "unicode": unicodedata.unidata_version,
        "labels": classifier.labels,
        "text_columns": classifier.text_columns,
        "label_column": classifier.label_column,
        "features": [function.spec() for function in features.vectoriser.functions],
        "joint_features": [function.spec() for function in joint.functions] if joint else [],
        "candidates": features.candidates.plugin.spec() if features.candidates else None,
        "plugins": [
            {
                "name": each.mark.name,
                "version": each.mark.version,
                "fingerprint": fingerprint(each, texts, classifier.labels, FOLDINGS[version]),
            }
            for each in plugins
        ],
        "weighting": features.vectoriser.weighting,
        "bias": features.vectoriser.bias,
        "fragments_suffice": features.vectoriser.fragments_suffice,
        "pairs": weights.pairs.kind,
        "step": classifier.step,
        "training": classifier.training.to_dict(),
    }
    arrays = _name_arrays(features.vectoriser, "") | (_name_arrays(features.joint, "joint_") if features.joint else {})
    arrays["scales"] = features.vectoriser.scales.astype(np.float16) if classifier.step else features.vectoriser.scales
    arrays["weights"] = (
        _narrowest(np.rint(weights.values / classifier.step), signed=True)
        if classifier.step
        else _halved(weights.values)
    )
    arrays |= _pair_arrays(weights.pairs, "pair_")
    if classifier.thresholds is not None:
        arrays["thresholds"] = classifier.thresholds
    if past := classifier.update_state:
        header["unit"] = past.typical_value
        arrays |= {"curvatures": past.curvatures, "label_sizes": past.label_sizes, "sums": past.label_sums.values}
        arrays |= _pair_arrays(past.label_sums.pairs, "sum_")
    try:
        content = pack(header, arrays, compress=bool(classifier.step))
    except (TypeError, ValueError) as error:
        raise MaxentError(
            f"Cannot save the model: {error}. Options must be numbers, strings, lists or dicts."
        ) from None
    for plugin in plugins:
        require_storable_options(plugin, texts, classifier.labels)
    return content


def _tokeniser_version(features: FeatureSpace) -> int:
    """Return the version that all of a model's functions share. It has at least one, which may be joint."""
    return features.functions[0].tokeniser_version


def _narrowest(numbers: Array, signed: bool = False) -> Array:
    largest = np.abs(numbers).max(initial=0)
    kinds: Any = (np.int8, np.int16, np.int64) if signed else (np.uint8, np.uint16, np.uint32)
    return numbers.astype(next(kind for kind in kinds if largest <= np.iinfo(kind).max))


def _halved(values: Array) -> Array:
    """Return floats in half precision, if that changes none of them."""
    with np.errstate(over="ignore"):
        fits = all(np.array_equal(part.astype(np.float16), part) for part in (values[:64], values))
    return values.astype(np.float16) if fits else values


def _pair_arrays(pairs: Pairs, prefix: str) -> dict[str, Array]:
    if pairs.starts is None or pairs.members is None:
        return {}
    return {f"{prefix}counts": _narrowest(np.diff(pairs.starts)), f"{prefix}labels": _narrowest(pairs.members)}


def _name_arrays(vectoriser: Vectoriser, prefix: str) -> dict[str, Array]:
    arrays = {
        "names": vectoriser.names.text,
        "name_sizes": vectoriser.names.sizes,
        "block_sizes": np.diff(vectoriser.edges),
    }
    return {prefix + name: _narrowest(array) for name, array in arrays.items()}


def read_classifier(content: bytes | Array, source: str, plugins: Iterable[Any] = ()) -> Classifier:
    """Rebuild a classifier from a model file. `source` names the file in messages."""
    given = supplied(plugins)
    try:
        header, arrays = unpack(np.require(np.frombuffer(content, np.uint8), requirements="W"), source)
        if header["tokeniser"] not in FOLDINGS:
            raise MaxentError(f"{source} needs version {header['tokeniser']} of the tokeniser. Install a newer maxent.")
        resolver = Resolver(_find_plugins(header, given, source), stored=True, tokeniser_version=header["tokeniser"])
        classifier = _classifier(header, arrays, resolver)
        _check_behaviour(classifier, header["plugins"], source)
    except SettingError as error:
        raise MaxentError(f"{source} has features that this maxent or these plug-ins cannot rebuild: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise MaxentError(f"{source} is damaged: its contents do not fit together ({error}). Train it again.") from None
    return classifier


def _find_plugins(header: dict[str, Any], supplied: Mapping[str, Any], source: str) -> dict[str, Callable[..., Any]]:
    found = {}
    for name in (str(record["name"]) for record in header["plugins"]):
        if (target := Resolver(supplied).find(name)) is None:
            raise MaxentError(
                f"{source} needs the plug-in '{name}'. Give its file with --plugin FILE or load(path, plugins=[FILE]), "
                "or import or install it first."
            )
        found[name] = target
    return found


def _check_behaviour(classifier: Classifier, records: list[dict[str, str]], source: str) -> None:
    texts = probe_texts(classifier.features, classifier.labels) if records else []
    folding = FOLDINGS[_tokeniser_version(classifier.features)]
    for plugin, record in zip(classifier.features.plugins, records, strict=True):
        change = None
        if plugin.mark.version != record["version"]:
            change = f"its version was '{record['version']}' and is now '{plugin.mark.version}'"
        elif fingerprint(plugin, texts, classifier.labels, folding) != record["fingerprint"]:
            change = "it now gives other results"
        if change:
            raise MaxentError(
                f"The plug-in '{plugin.mark.name}' has changed since {source} was trained: {change}. "
                "Use the plug-in as it was, or train the model again."
            )


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def _counts(array: Array, size: int | None, what: str) -> Array:
    _require(array.dtype.kind == "u" and size in (None, len(array)), what)
    return array


def _floats(array: Array, size: int, what: str, largest: float = limits.FEATURE_VALUE) -> Array:
    """Return an array as float32, or refuse it. The bound keeps every score finite."""
    array = array.astype(np.float32, copy=False)
    _require(
        len(array) == size and -largest <= float(array.min(initial=0)) <= float(array.max(initial=0)) <= largest, what
    )
    return array


def _vectoriser(
    functions: tuple[Function, ...], header: dict[str, Any], arrays: dict[str, Array], prefix: str
) -> Vectoriser:
    text, sizes = arrays[f"{prefix}names"], _counts(arrays[f"{prefix}name_sizes"], None, "sizes of names")
    blocks = _counts(arrays[f"{prefix}block_sizes"], sum(len(each.kinds) for each in functions), "blocks")
    _require(text.dtype == np.uint8 and sizes.sum() == len(text) and blocks.sum() == len(sizes), "names")
    _require(header["weighting"] in get_args(Weighting) and type(header["bias"]) is bool, "weighting")
    scales = np.ones(len(sizes), np.float32) if prefix else _floats(arrays["scales"], len(sizes), "scales")
    bias = header["bias"] and not prefix
    names, suffice = Names.of_sizes(text, sizes), header.get("fragments_suffice") is True
    vectoriser = Vectoriser(functions, header["weighting"], names, offsets(blocks), scales, bias, suffice)
    _require(vectoriser.writer.table.size == len(sizes), "a name occurs twice")
    return vectoriser


def _pairs(kind: str, arrays: dict[str, Array], predicates: int, n_labels: int, prefix: str = "pair_") -> Pairs:
    if kind != "observed":
        return Pairs(predicates, n_labels, {"all": 0, "reference": 1}[kind])
    starts = offsets(_counts(arrays[f"{prefix}counts"], predicates, "counts of pairs"))
    members = _counts(arrays[f"{prefix}labels"], starts[-1], "labels of pairs").astype(np.uint32)
    _require(members.max(initial=0) < n_labels, "labels of pairs")
    return Pairs(predicates, n_labels, 0, starts, members)


def _update_state(unit: float, arrays: dict[str, Array], weighted: Pairs) -> UpdateState:
    pairs = _pairs("observed", arrays, weighted.n_predicates, weighted.n_labels, "sum_")
    sizes = {"curvatures": pairs.n_predicates, "label_sizes": pairs.n_labels, "sums": pairs.size}
    curvatures, label_sizes, sums = (_floats(arrays[name], size, name, 1e39) for name, size in sizes.items())
    _require(type(unit) is float and unit > 0, "unit")
    _require(all(each.min(initial=0) >= 0 for each in (curvatures, label_sizes, sums)), "negative totals")
    return UpdateState(curvatures, label_sizes, unit, Weights(pairs, sums))


def _check_policy(training: Summary, labels: LabelEncoder) -> None:
    """Refuse a record of training whose settings for decisions, or whose counts by label, do not fit the model."""
    settings, reference, promise = training.settings, training.reference, training.abstention
    _require(set(settings.get("strip", ())) <= {"html", "quotes", "signatures"}, "strip")
    _require(0 <= settings.get("min_probability", 0) < 1 and isinstance(settings.get("relabel", {}), dict), "settings")
    _require(all(labels.code(each.label) is not None and 0 <= each.cut < 1e300 for each in training.recall), "recall")
    tables = [
        *((reference.given, reference.doubted) if reference else ()),
        *filter(None, [promise.by_label if promise else ()]),
    ]
    _require(all(len(each) == len(labels) and np.array(each, np.int64).min() >= 0 for each in tables), "counts")
    _require(not reference or reference.documents > 0, "counts")


def _classifier(header: dict[str, Any], arrays: dict[str, Array], resolver: Resolver) -> Classifier:
    labels = LabelEncoder(header["labels"])
    _require(2 <= len(set(labels)) == len(labels) <= limits.LABELS, "labels")
    _require(all(isinstance(label, str | int | float) for label in labels), "labels")
    _require(all(isinstance(name, str) for name in [*header["text_columns"], header["label_column"] or ""]), "columns")
    folding = FOLDINGS[resolver.tokeniser_version]
    candidates = header["candidates"] and Candidates(resolver.candidates(header["candidates"]), labels, folding)
    functions, joint_functions = resolver.functions(header["features"]), resolver.functions(header["joint_features"])
    _require(not any(isinstance(each, JointFeature) for each in functions), "features")
    _require(all(isinstance(each, JointFeature) for each in joint_functions), "joint features")
    vectoriser, joint = _vectoriser(functions, header, arrays, ""), None
    if joint_functions:
        bound = tuple(replace(each, labels=labels, candidates=candidates) for each in joint_functions)  # type: ignore[call-arg]
        joint = _vectoriser(bound, header, arrays, "joint_")
    pairs, step = _pairs(header["pairs"], arrays, vectoriser.n_columns, len(labels)), header["step"]
    _require(step is None or (type(step) is float and 0 < step <= limits.FEATURE_VALUE), "step")
    weights = arrays["weights"] if step is None else arrays["weights"].astype(np.float32) * np.float32(step)
    weights = _floats(weights, pairs.size + (joint.n_columns if joint else 0), "weights")
    training = Summary.from_dict(header["training"])
    for by_label in filter(None, (training.label_counts, training.class_weights)):
        _require(_floats(np.array(by_label), len(labels), "figures by label").min() >= 0 < training.documents, "counts")
    _require(training.label_counts or not (training.blank_gets_prior or training.class_weights), "counts")
    _check_policy(training, labels)
    loss = training.settings.get("loss", "multilabel" if "thresholds" in arrays else "multiclass")
    if loss not in TARGETS:
        raise MaxentError(f"The model needs the loss '{loss}', which this maxent lacks. Use the one that trained it.")
    _require(TARGETS[loss].independent == ("thresholds" in arrays), "thresholds")
    return Classifier(
        TARGETS[loss],
        labels,
        FeatureSpace(vectoriser, joint, candidates or None),
        Weights(pairs, weights),
        training,
        tuple(header["text_columns"]),
        header["label_column"],
        _floats(arrays["thresholds"], len(labels), "thresholds") if "thresholds" in arrays else None,
        _update_state(header["unit"], arrays, pairs) if "curvatures" in arrays else None,
        step,
    )
