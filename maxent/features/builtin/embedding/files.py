"""Where a sentence model's files are. Only `download_model` reaches the network, and no model file leads to it."""

import hashlib
from pathlib import Path
from typing import Any

from maxent._util import progress
from maxent._util.extras import require
from maxent.errors import MaxentError, SettingError

TOKENISER = "tokenizer.json"
GRAPHS = ("onnx/model.onnx", "model.onnx")
_DESCRIPTIONS = ["README.md", "modules.json", "*config*.json"]
_ADVICE = "Check the name, the revision and the connection. For a model on this machine, give folder in place of model."


def download_model(name: str, revision: str | None, files: list[str], advice: str = _ADVICE) -> Path:
    """The folder, named for its commit, in Hugging Face's cache. With no connection, what the cache already has."""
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
    """The folder in Hugging Face's cache that has this file, if there is one."""
    require("huggingface_hub", "embed")
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, file, revision=revision)
    return Path(found).parents[file.count("/")] if isinstance(found, str) else None


def graph_in(folder: Path, wanted: str | None, source: str) -> str:
    """The ONNX file's path within the folder, which must have a tokeniser too."""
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
    """The graph with its weights, and the tokeniser."""
    try:
        return (folder / graph).read_bytes(), (folder / TOKENISER).read_bytes()
    except OSError as error:
        raise MaxentError(f"{error.filename}: cannot read the sentence model: {error.strerror}.") from None


def model_digest(graph: bytes, tokeniser: bytes) -> str:
    """Git on Windows may change the tokeniser's line ends, which changes no token."""
    digest = hashlib.sha256(graph)
    digest.update(tokeniser.replace(b"\r\n", b"\n"))
    return f"sha256:{digest.hexdigest()}"


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(". ") + "."
