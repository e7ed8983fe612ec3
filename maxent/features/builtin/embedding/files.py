"""A sentence model's files: where they are, and what they say about how its tokens become one vector.

Only `download_model` reaches the network, and no model file leads to it.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from maxent._util import progress
from maxent._util.extras import require
from maxent.errors import MaxentError, SettingError

TOKENISER = "tokenizer.json"
GRAPHS = ("onnx/model.onnx", "model.onnx")
_DESCRIPTIONS = ["README.md", "modules.json", "*config*.json"]
_ADVICE = "Check the name, the revision and the connection. For a model on this machine, give folder in place of model."
DESCRIBED = ("pooling", "normalise", "max_tokens", "lowercase", "prefix")
_POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max", "lasttoken": "last"}
# Transformers writes 1e30 for a tokeniser that has no limit.
MOST_TOKENS = 2**20
# These families number their positions from one past the padding token's id. The usual exports do that in the graph.
_OFFSET_POSITIONS = ("roberta", "camembert", "mpnet", "longformer", "data2vec-text", "xmod", "luke", "ibert", "esm")


def download_model(name: str, revision: str | None, files: list[str], advice: str = _ADVICE) -> Path:
    """Fetch a model's files into Hugging Face's cache, and return their folder. Offline, the cache must have them."""
    require("huggingface_hub", "embed")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Silent(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

    try:
        with progress.task(f"Fetching {name}"):
            wanted = [*_DESCRIPTIONS, *files]
            return Path(snapshot_download(name, revision=revision, allow_patterns=wanted, tqdm_class=Silent))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise SettingError(f"cannot get '{name}' from Hugging Face: {first_line(error)} {advice}", ("model",)) from None


def cached_folder(name: str, revision: str | None, file: str) -> Path | None:
    """Return the folder in Hugging Face's cache that has this file, if there is one."""
    require("huggingface_hub", "embed")
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, file, revision=revision)
    return Path(found).parents[file.count("/")] if isinstance(found, str) else None


def graph_in(folder: Path, wanted: str | None, source: str) -> str:
    """Return the ONNX file's path within the folder, which must have a tokeniser too."""
    choices = [wanted] if wanted else GRAPHS
    graph = next((file for file in choices if (folder / file).is_file()), None)
    if graph is None or not (folder / TOKENISER).is_file():
        missing = " or ".join(choices) if graph is None else TOKENISER
        raise SettingError(
            f"{source} has no {missing}. Use a model that was exported to ONNX, such as Xenova/all-MiniLM-L6-v2, and "
            "name its ONNX file with the option file if that lies elsewhere."
        )
    return graph


def model_bytes(folder: Path, graph: str) -> tuple[bytes, bytes]:
    """Return the graph with its weights, and the tokeniser."""
    try:
        return (folder / graph).read_bytes(), (folder / TOKENISER).read_bytes()
    except OSError as error:
        raise MaxentError(f"{error.filename}: cannot read the sentence model: {error.strerror}.") from None


def model_digest(graph: bytes, tokeniser: bytes) -> str:
    """Return a digest of the graph and the tokeniser, whose line ends Git on Windows may have changed."""
    digest = hashlib.sha256(graph)
    digest.update(tokeniser.replace(b"\r\n", b"\n"))
    return f"sha256:{digest.hexdigest()}"


def first_line(error: Exception) -> str:
    """Return the first line of a library's error, as a sentence."""
    return str(error).strip().partition("\n")[0].rstrip(". ") + "."


def stated_options(folder: Path, name: str | None) -> dict[str, Any]:
    """Return the options of `embedding` that the model's own files settle.

    Given its `name` on Hugging Face, an export that lacks those files takes them from the model that it was made from.
    """
    with _reading(folder):
        if name and not (folder / "modules.json").exists() and (original := _exported_from(folder, name)):
            advice = f"It describes '{name}'. To do without it, give {', '.join(DESCRIBED)}."
            folder = download_model(original, None, [], advice)
    with _reading(folder):
        return {option: value for option, value in _stated(folder).items() if value is not None}


def offsets_positions(folder: Path) -> bool:
    """Return whether the model's config names a family whose first token is not at position 0."""
    with _reading(folder):
        return any(family in _read(folder / "config.json").get("model_type", "") for family in _OFFSET_POSITIONS)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise SettingError(f"{folder}: cannot read the model's description ({error}). Get its files again.") from None


def _exported_from(folder: Path, name: str) -> str | None:
    """Return the model of the same name that an export was made from. One of another name was trained further."""
    from huggingface_hub import metadata_load

    card = folder / "README.md"
    bases = ((metadata_load(card) if card.exists() else None) or {}).get("base_model") or []
    bases = [bases] if isinstance(bases, str) else bases
    return next((base for base in bases if base.split("/")[-1] == name.split("/")[-1].removesuffix("-ONNX")), None)


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _stated(folder: Path) -> dict[str, Any]:
    modules = {each["type"].split(".")[-1]: folder / each["path"] for each in _read(folder / "modules.json")}
    if others := modules.keys() - {"Transformer", "Pooling", "Normalize"}:
        raise SettingError(f"the model has a {min(others)} layer, which maxent cannot run. Choose another model.")
    pooling = _read(modules["Pooling"] / "config.json") if "Pooling" in modules else {}
    if not pooling.get("include_prompt", True):
        raise SettingError("the model leaves its prompt out of pooling, which maxent cannot do. Choose another model.")
    transformer, prompts = (
        _read(folder / f"{each}.json") for each in ("sentence_bert_config", "config_sentence_transformers")
    )
    return {
        "pooling": _pooling(pooling),
        "normalise": "Normalize" in modules if modules else None,
        "max_tokens": transformer.get("max_seq_length") or _longest_input(folder),
        "lowercase": transformer.get("do_lower_case", False),
        "prefix": prompts["prompts"][prompts["default_prompt_name"]] if prompts.get("default_prompt_name") else "",
    }


def _pooling(config: dict[str, Any]) -> str | None:
    """Return a config's pooling, or None unless it is exactly one of the kinds that we have."""
    modes = [key.removeprefix("pooling_mode_") for key, value in config.items() if value is True and "mode_" in key]
    mode = str(config.get("pooling_mode") or " ".join(modes))
    return mode if mode in _POOLINGS.values() else _POOLINGS.get(mode)


def _longest_input(folder: Path) -> int | None:
    limit = _read(folder / "tokenizer_config.json").get("model_max_length")
    if not limit or limit > MOST_TOKENS:
        return None
    return int(min(limit, _read(folder / "config.json").get("max_position_embeddings", limit)))
