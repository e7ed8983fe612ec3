"""Optional dependencies, and what to say when one is missing."""

import shlex
from importlib import import_module
from pathlib import Path
from types import ModuleType

from maxent.errors import MaxentError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, which the extra of that name installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        checkout = Path(__file__).parents[2]
        advice = (
            f"Run: pip install -e {shlex.quote(f'{checkout}[{extra}]')}"
            if (checkout / "pyproject.toml").is_file()
            else f'In a checkout of maxent, run: pip install ".[{extra}]"'
        )
        raise MaxentError(
            f"This needs the '{extra}' extra, and {error.name or module} is not installed. {advice}"
        ) from error
