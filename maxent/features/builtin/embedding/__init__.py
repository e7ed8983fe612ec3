"""A pretrained sentence model's vector, beside the sparse features."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, Literal

import numpy as np

from maxent.errors import MaxentError, SettingError
from maxent.features.builtin.embedding.encoder import Encoder
from maxent.features.builtin.embedding.files import (
    DESCRIBED,
    GRAPHS,
    MOST_TOKENS,
    TOKENISER,
    cached_folder,
    download_model,
    graph_in,
    model_bytes,
    model_digest,
    offsets_positions,
    stated_options,
)
from maxent.features.function import FUNCTIONS, Batch, Function, Kind, check_whole_number
from maxent.features.terms import Terms, terms_from_table

FOLDER_VARIABLE = "MAXENT_EMBEDDING_PATH"
_PART = r"\w[\w.-]*"
_FORMS = {
    "model": (rf"{_PART}(/{_PART})?", "a name on Hugging Face. For a model on this machine, give folder"),
    "revision": (rf"{_PART}(/{_PART})*", "a branch, a tag or a commit"),
    "file": (rf"{_PART}(/{_PART})*", "a path within the model's folder, such as onnx/model.onnx"),
}
_NEEDED = {"pooling": "mean, cls, max or last", "normalise": "true or false", "max_tokens": "a number"}
_loading = Lock()


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Embedding(Function):
    """A sentence model's vector for the text, from Hugging Face or a folder. It needs the `embed` extra."""

    name = "embedding"
    kinds = (Kind.MEASURED,)
    opaque = True

    model: str | None = None
    """Its name on Hugging Face."""
    folder: Path | None = None
    """A folder with its files, in place of a name."""
    weight: float = 1.0
    """What the vector is multiplied by. All the text features together have length 1."""
    column: str | None = None
    revision: str | None = None
    file: str | None = None
    """The ONNX file, if it is not onnx/model.onnx or model.onnx."""
    pooling: Literal["mean", "cls", "max", "last"] | None = None
    """This and the next four are the model's own unless they are given."""
    normalise: bool | None = None
    max_tokens: int | None = None
    lowercase: bool | None = None
    prefix: str | None = None
    digest: str | None = None
    """Of the ONNX file and the tokeniser. Files with any other digest are refused."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.model is None) == (self.folder is None):
            raise SettingError("an embedding needs either model, such as Xenova/all-MiniLM-L6-v2, or folder.")
        if self.folder is not None and self.revision is not None:
            raise SettingError("a folder has no revision. Remove it, or give model in place of folder.", ("revision",))
        for option, (form, meaning) in _FORMS.items():
            if (value := getattr(self, option)) is not None and not re.fullmatch(form, value):
                raise SettingError(f"{option} is {value!r}, but must be {meaning}.", (option,))
        if not 0 < self.weight <= 1e6:
            raise SettingError(f"weight is {self.weight}, but must be above 0 and at most a million.", ("weight",))
        if self.max_tokens is not None:
            check_whole_number(self.max_tokens, "max_tokens", 3, MOST_TOKENS)

    @classmethod
    def linked(cls, options: dict[str, Any], resolver: Any) -> dict[str, Any]:
        """Fill in the options, which for a user's settings may download the model. A model file's fetch nothing."""
        if not resolver.stored:
            pinned = vars(cls(**options)._pinned())
            return {option: value for option, value in pinned.items() if option not in cls.not_options}
        if any(options.get(option) is None for option in ("file", "digest", *_NEEDED)):
            raise SettingError("the embedding's options are not filled in.")
        return options

    def _pinned(self) -> "Embedding":
        """Return the function with the model's identity, and all that it says of itself, as options."""
        folder = self._fetched(self.model) if self.model else Path(self._source)
        if not folder.is_dir():
            raise SettingError(f"there is no folder {folder}. Check the path.", ("folder",))
        file = graph_in(folder, self.file, self._source)
        digest = model_digest(*model_bytes(folder, file))
        if self.digest not in (None, digest):
            raise SettingError(f"{self._source} now has the digest {digest}. To accept it, remove digest.", ("digest",))
        stated = stated_options(folder, None if self._is_described else self.model)
        unset = {option: value for option, value in stated.items() if getattr(self, option) is None}
        pinned = replace(self, revision=folder.name if self.model else None, file=file, digest=digest, **unset)
        if missing := [f"{option} ({values})" for option, values in _NEEDED.items() if getattr(pinned, option) is None]:
            raise SettingError(
                f"{self._source} does not say how to make its vectors, or not in a way that maxent has. "
                f"Give {', '.join(missing)}, as its documentation describes."
            )
        if (
            offsets_positions(folder)
            and _encoder(self.model, pinned.revision, self._source, file, digest).takes_positions
        ):
            raise SettingError(
                f"{self._source} takes position_ids, and its family does not count them from 0. "
                "Export it without that input, so that it works them out itself."
            )
        return pinned

    def _fetched(self, model: str) -> Path:
        """Return the model's folder in the cache. When the options say all there is to say, its two files there are
        enough."""
        graphs = [self.file] if self.file else GRAPHS
        held = next(filter(None, (cached_folder(model, self.revision, graph) for graph in graphs)), None)
        if not (held and self._is_described and (held / TOKENISER).is_file()):
            return download_model(model, self.revision, [TOKENISER, *graphs])
        if held.name != self.revision:  # A branch may have moved on.
            with suppress(SettingError):
                return download_model(model, self.revision, [TOKENISER, *graphs])
        return held

    @property
    def _is_described(self) -> bool:
        return all(getattr(self, option) is not None for option in DESCRIBED)

    @property
    def _source(self) -> str:
        return self.model or str(self.folder)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        recipe = self.digest, self.column, self.lowercase, self.prefix, self.max_tokens, self.pooling
        known, vectors = batch.shared(("embedding", *recipe), lambda: self._vectors(batch.texts(self.column)))
        if self.normalise:
            vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        rows, dimensions = vectors.shape
        names, chosen = list(map(str, range(dimensions))), np.tile(np.arange(dimensions), rows)
        return [terms_from_table(names, chosen, known * dimensions, self.weight * vectors.ravel())]

    def _vectors(self, texts: list[str]) -> Any:
        assert self.file and self.digest and self.max_tokens and self.pooling, "linked fills these in"
        with _loading:
            encoder = _encoder(self.model, self.revision, self._source, self.file, self.digest)
        prefix = self.prefix or ""
        if self.lowercase:
            prefix, texts = prefix.lower(), [text.lower() for text in texts]
        return encoder.vectors(texts, prefix, self.max_tokens, self.pooling)


@lru_cache(4)
def _encoder(model: str | None, revision: str | None, source: str, file: str, digest: str) -> Encoder:
    """Load a sentence model from files on this machine that have the recorded digest."""
    offered = [Path(each) for each in os.environ.get(FOLDER_VARIABLE, "").split(os.pathsep) if each]
    problem = "is not on this machine"
    for folder in filter(None, [*offered, cached_folder(model, revision, file) if model else Path(source)]):
        if (folder / file).is_file() and (folder / TOKENISER).is_file():
            contents = model_bytes(folder, file)
            if model_digest(*contents) == digest:
                return Encoder(*contents, source)
            problem = f"has changed: the files in {folder} are not those that the model was trained with"
    advice = f"Set {FOLDER_VARIABLE} to a folder that has the original {file} and {TOKENISER}"
    if model:
        command = ["hf", "download", model, file, TOKENISER, "--revision", revision or "main", "--force-download"]
        advice += f", or fetch them with: {shlex.join(command)}"
    raise MaxentError(f"The sentence model {source} {problem}. {advice}")
