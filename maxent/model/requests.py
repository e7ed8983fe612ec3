"""One document as someone types or posts it, where a column left out is a mistake and not an empty cell."""

from collections.abc import Mapping
from typing import Any

from maxent.errors import MaxentError, listed
from maxent.model.model import Model


def complete_document(model: Model, given: Mapping[str, Any], advice: str) -> dict[str, Any]:
    """`given` under the model's own column names. The key "text" stands for its text columns, whatever their names."""
    own = {name.strip().casefold(): name for name in (*model.columns, *model.text_columns)}
    document = {own.get(name.strip().casefold(), name): value for name, value in given.items()}
    if model.text_columns and "text" in document and "text" not in own:
        if both := [name for name in model.text_columns if name in document]:
            raise MaxentError(
                f"'text' stands for {listed(model.text_columns)}, but '{both[0]}' is given too. Give one."
            )
        document |= dict.fromkeys(model.text_columns, "") | {model.text_columns[0]: document.pop("text")}
    if missing := [name for name in own.values() if name not in document]:
        raise MaxentError(f"The model reads {listed(missing)}, which the document lacks. {advice}")
    if not document:
        raise MaxentError(f"The document is empty. {advice}")
    return document
