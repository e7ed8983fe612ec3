"""`maxent.load`: from a model file to a model."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from maxent._util.memory import require_memory
from maxent._util.types import Array
from maxent.classifier.file_format import MAGIC, check_magic, read_classifier
from maxent.errors import MaxentError
from maxent.model.model import Model, require_path


def load(path: str | os.PathLike[str], plugins: Any = ()) -> Model:
    """Read a model file. `plugins` lists the functions, files or modules of any plug-ins that are not yet imported."""
    require_path(path)
    try:
        with Path(path).open("rb") as file:
            check_magic(file.read(len(MAGIC)), str(path))
            require_memory(os.fstat(file.fileno()).st_size, f"Loading {path}", "Shrink it, or use a larger machine.")
            file.seek(0)
            content = np.fromfile(file, np.uint8)
    except OSError as error:
        reason = error.strerror or "it is not an ordinary file"
        raise MaxentError(f"{path}: cannot read the model: {reason}. Check the path.") from None
    several = isinstance(plugins, Iterable) and not isinstance(plugins, str)
    return from_bytes(content, str(path), () if plugins is None else plugins if several else [plugins])


def from_bytes(content: bytes | Array, source: str, plugins: Iterable[Any] = ()) -> Model:
    """Make a model from the content of its file. Pickles of format 1 call this function by its name."""
    return Model(read_classifier(content, source, plugins), content=content)
