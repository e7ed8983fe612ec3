from .corpus.corpus import Corpus as Corpus
from .corpus.reading import read_corpus as read_corpus
from .errors import MaxentError as MaxentError
from .errors import MaxentWarning as MaxentWarning
from .evaluation.metrics import Evaluation as Evaluation
from .experiment.results import Result as Result
from .experiment.run import run as run
from .features.function import Document as Document
from .features.plugins.plugin import candidates as candidates
from .features.plugins.plugin import feature as feature
from .features.plugins.plugin import joint_feature as joint_feature
from .features.plugins.plugin import tokeniser as tokeniser
from .model.decisions import Prediction as Prediction
from .model.explanation import Explanation as Explanation
from .model.file import load as load
from .model.model import Model as Model
from .training.matrices import Solution as Solution
from .training.matrices import fit as fit
from .training.texts import train as train

__version__: str
