"""Maximum-entropy text classification.

Names are imported on first use, so that `import maxent` loads no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from maxent.errors import MaxentError, MaxentWarning

if TYPE_CHECKING:
    from maxent.corpus import Corpus, read_corpus
    from maxent.evaluation.metrics import Evaluation
    from maxent.experiment.results import Result
    from maxent.experiment.running import run
    from maxent.features.batch import Document
    from maxent.features.plugins import candidates, feature, joint_feature, tokeniser
    from maxent.model.decisions import Prediction
    from maxent.model.explanation import Explanation
    from maxent.model.file import load
    from maxent.model.model import Model
    from maxent.training.matrices import Solution, fit
    from maxent.training.texts import train

__version__ = "0.1.0"
__all__ = [
    "Corpus",
    "Document",
    "Evaluation",
    "Explanation",
    "MaxentError",
    "MaxentWarning",
    "Model",
    "Prediction",
    "Result",
    "Solution",
    "candidates",
    "feature",
    "fit",
    "joint_feature",
    "load",
    "read_corpus",
    "run",
    "tokeniser",
    "train",
]

_MODULES = {
    "corpus": ("Corpus", "read_corpus"),
    "evaluation.metrics": ("Evaluation",),
    "experiment.results": ("Result",),
    "experiment.running": ("run",),
    "features.batch": ("Document",),
    "features.plugins": ("candidates", "feature", "joint_feature", "tokeniser"),
    "model.decisions": ("Prediction",),
    "model.explanation": ("Explanation",),
    "model.file": ("load",),
    "model.model": ("Model",),
    "training.matrices": ("Solution", "fit"),
    "training.texts": ("train",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            value = globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
