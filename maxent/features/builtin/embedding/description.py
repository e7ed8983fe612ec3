"""What a sentence model says about how its tokens become one vector, in the files of Sentence Transformers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from maxent.errors import SettingError
from maxent.features.builtin.embedding.files import download_model

DESCRIBED = ("pooling", "normalise", "max_tokens", "lowercase", "prefix")
_POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max", "lasttoken": "last"}
# Transformers writes 1e30 for a tokeniser that has no limit.
MOST_TOKENS = 2**20
# These families number their positions from one past the padding token's id. The usual exports do that in the graph.
_OFFSET_POSITIONS = ("roberta", "camembert", "mpnet", "longformer", "data2vec-text", "xmod", "luke", "ibert", "esm")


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
    """Whether the model's config names a family whose first token is not at position 0."""
    with _reading(folder):
        return any(family in _read(folder / "config.json").get("model_type", "") for family in _OFFSET_POSITIONS)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise SettingError(f"{folder}: cannot read the model's description ({error}). Get its files again.") from None


def _exported_from(folder: Path, name: str) -> str | None:
    """Exports often leave the description out. A base model of another name was trained further, and may differ."""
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
    """None unless it is exactly one of the kinds that we have."""
    modes = [key.removeprefix("pooling_mode_") for key, value in config.items() if value is True and "mode_" in key]
    mode = str(config.get("pooling_mode") or " ".join(modes))
    return mode if mode in _POOLINGS.values() else _POOLINGS.get(mode)


def _longest_input(folder: Path) -> int | None:
    limit = _read(folder / "tokenizer_config.json").get("model_max_length")
    if not limit or limit > MOST_TOKENS:
        return None
    return int(min(limit, _read(folder / "config.json").get("max_position_embeddings", limit)))
