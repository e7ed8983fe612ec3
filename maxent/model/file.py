"""Saving and loading a model. Loading runs no code that the file brings, and trusts none of its arrays."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from maxent import limits
from maxent._util.files import replacing
from maxent._util.memory import require_memory
from maxent._util.types import Array
from maxent.errors import MaxentError, SettingError
from maxent.features.function import Function
from maxent.features.plugins.functions import Candidates, JointFeature
from maxent.features.plugins.plugin import supplied
from maxent.features.space import Vectoriser, Weighting
from maxent.features.specs import Resolver
from maxent.features.terms import Names
from maxent.features.text.tokeniser import FOLDINGS
from maxent.linear.sparse import offsets
from maxent.linear.weights import Pairs
from maxent.model import envelope
from maxent.model.fingerprint import fingerprint, probe_texts
from maxent.model.model import Model
from maxent.model.recollection import Recollection
from maxent.model.scorer import Scorer
from maxent.model.stored_options import require_storable_options
from maxent.model.summary import Summary


def save(model: Model, path: str | os.PathLike[str]) -> None:
    _require_path(path)
    content = to_bytes(model)
    with replacing(path) as draft:
        draft.write_bytes(content)


def load(path: str | os.PathLike[str], plugins: Any = ()) -> Model:
    """Read a model file. `plugins` lists the functions, files or modules of any plug-ins that are not yet imported."""
    _require_path(path)
    try:
        with Path(path).open("rb") as file:
            envelope.check_magic(file.read(len(envelope.MAGIC)), str(path))
            require_memory(os.fstat(file.fileno()).st_size, f"Loading {path}", "Shrink it, or use a larger machine.")
            file.seek(0)
            content = np.fromfile(file, np.uint8)
    except OSError as error:
        reason = error.strerror or "it is not an ordinary file"
        raise MaxentError(f"{path}: cannot read the model: {reason}. Check the path.") from None
    several = isinstance(plugins, Iterable) and not isinstance(plugins, str)
    return from_bytes(content, str(path), () if plugins is None else plugins if several else [plugins])


def _require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise MaxentError(f"Expected the path of a model file, such as 'news.maxent', but got {path!r:.60}.")


def to_bytes(model: Model) -> bytes:
    columns, joint = model.scorer.vectoriser.sorted_columns(), model.scorer.joint
    scorer = model.scorer.take(columns, joint.sorted_columns() if joint else None)
    plugins = list(scorer.plugins())
    texts = probe_texts(scorer, model.labels) if plugins else []
    version = _tokeniser_version(scorer)
    header = {
        "tokeniser": version,
        "unicode": unicodedata.unidata_version,
        "labels": model.labels,
        "text_columns": model.text_columns,
        "label_column": model.label_column,
        "features": [function.spec() for function in scorer.vectoriser.functions],
        "joint_features": [function.spec() for function in joint.functions] if joint else [],
        "candidates": scorer.candidates.plugin.spec() if scorer.candidates else None,
        "plugins": [
            {
                "name": each.mark.name,
                "version": each.mark.version,
                "fingerprint": fingerprint(each, texts, model.labels, FOLDINGS[version]),
            }
            for each in plugins
        ],
        "weighting": scorer.vectoriser.weighting,
        "bias": scorer.vectoriser.bias,
        "fragments_suffice": scorer.vectoriser.fragments_suffice,
        "pairs": scorer.pairs.kind,
        "step": model.step,
        "training": model.training.to_dict(),
    }
    arrays = _name_arrays(scorer.vectoriser, "") | (_name_arrays(scorer.joint, "joint_") if scorer.joint else {})
    arrays["scales"] = scorer.vectoriser.scales.astype(np.float16) if model.step else scorer.vectoriser.scales
    arrays["weights"] = _narrowest(np.rint(scorer.weights / model.step), signed=True) if model.step else scorer.weights
    arrays |= _pair_arrays(scorer.pairs, "pair_")
    if model.thresholds is not None:
        arrays["thresholds"] = model.thresholds
    if model.recollection:
        past = model.recollection.take(columns)
        header["unit"] = past.unit
        arrays |= {"curvatures": past.curvatures, "label_sizes": past.label_sizes, "sums": past.sums}
        arrays |= _pair_arrays(past.pairs, "sum_")
    try:
        content = envelope.pack(header, arrays, compress=bool(model.step))
    except (TypeError, ValueError) as error:
        raise MaxentError(
            f"Cannot save the model: {error}. Options must be numbers, strings, lists or dicts."
        ) from None
    for plugin in plugins:
        require_storable_options(plugin, texts, model.labels)
    return content


def _tokeniser_version(scorer: Scorer) -> int:
    """The version that all of a model's functions share. It has at least one function, which may be a joint one."""
    return scorer.functions[0].tokeniser_version


def _narrowest(numbers: Array, signed: bool = False) -> Array:
    largest = np.abs(numbers).max(initial=0)
    kinds: Any = (np.int8, np.int16, np.int64) if signed else (np.uint8, np.uint16, np.uint32)
    return numbers.astype(next(kind for kind in kinds if largest <= np.iinfo(kind).max))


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


def from_bytes(content: bytes | Array, source: str, plugins: Iterable[Any] = ()) -> Model:
    given = supplied(plugins)
    try:
        header, arrays = envelope.unpack(np.require(np.frombuffer(content, np.uint8), requirements="W"), source)
        if header["tokeniser"] not in FOLDINGS:
            raise MaxentError(f"{source} needs version {header['tokeniser']} of the tokeniser. Install a newer maxent.")
        resolver = Resolver(_find_plugins(header, given, source), stored=True, tokeniser_version=header["tokeniser"])
        model = _model(header, arrays, resolver)
        _check_behaviour(model, header["plugins"], source)
    except SettingError as error:
        raise MaxentError(f"{source} has features that this maxent or these plug-ins cannot rebuild: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise MaxentError(f"{source} is damaged: its contents do not fit together ({error}). Train it again.") from None
    return model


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


def _check_behaviour(model: Model, records: list[dict[str, str]], source: str) -> None:
    texts = probe_texts(model.scorer, model.labels) if records else []
    folding = FOLDINGS[_tokeniser_version(model.scorer)]
    for plugin, record in zip(model.scorer.plugins(), records, strict=True):
        change = None
        if plugin.mark.version != record["version"]:
            change = f"its version was '{record['version']}' and is now '{plugin.mark.version}'"
        elif fingerprint(plugin, texts, model.labels, folding) != record["fingerprint"]:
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
    """The bound keeps every score finite in float32."""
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
    bias, rows_each = (False, len(header["labels"])) if prefix else (header["bias"], 1)
    names, suffice = Names.of_sizes(text, sizes), header.get("fragments_suffice") is True
    vectoriser = Vectoriser(functions, header["weighting"], names, offsets(blocks), scales, bias, rows_each, suffice)
    _require(vectoriser.table.size == len(sizes), "a name occurs twice")
    return vectoriser


def _pairs(kind: str, arrays: dict[str, Array], predicates: int, n_labels: int, prefix: str = "pair_") -> Pairs:
    if kind != "observed":
        return Pairs(predicates, n_labels, {"all": 0, "reference": 1}[kind])
    starts = offsets(_counts(arrays[f"{prefix}counts"], predicates, "counts of pairs"))
    members = _counts(arrays[f"{prefix}labels"], starts[-1], "labels of pairs").astype(np.uint32)
    _require(members.max(initial=0) < n_labels, "labels of pairs")
    return Pairs(predicates, n_labels, 0, starts, members)


def _recollection(unit: float, arrays: dict[str, Array], weighted: Pairs) -> Recollection:
    pairs = _pairs("observed", arrays, weighted.n_predicates, weighted.n_labels, "sum_")
    sizes = {"curvatures": pairs.n_predicates, "label_sizes": pairs.n_labels, "sums": pairs.size}
    curvatures, label_sizes, sums = (_floats(arrays[name], size, name, 1e39) for name, size in sizes.items())
    _require(type(unit) is float and unit > 0, "unit")
    _require(all(each.min(initial=0) >= 0 for each in (curvatures, label_sizes, sums)), "negative totals")
    return Recollection(curvatures, label_sizes, unit, pairs, sums)


def _model(header: dict[str, Any], arrays: dict[str, Array], resolver: Resolver) -> Model:
    labels = tuple(header["labels"])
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
    return Model(
        labels,
        Scorer(vectoriser, pairs, weights, joint, candidates or None),
        training,
        tuple(header["text_columns"]),
        header["label_column"],
        _floats(arrays["thresholds"], len(labels), "thresholds") if "thresholds" in arrays else None,
        _recollection(header["unit"], arrays, pairs) if "curvatures" in arrays else None,
        step,
    )
