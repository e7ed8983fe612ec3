from .classifier.drift import Drift as Drift
from .classifier.explanation import Explanation as Explanation
from .classifier.predictions import Prediction as Prediction
from .classifier.predictions import Top as Top
from .classifier.suggestion import Suggestions as Suggestions
from .corpus.corpus import Corpus as Corpus
from .corpus.reading import read_corpus as read_corpus
from .errors import MaxentError as MaxentError
from .errors import MaxentWarning as MaxentWarning
from .evaluation.metrics import Evaluation as Evaluation
from .experiment.results import Result as Result
from .experiment.run import run as run
from .features.function import Document as Document
from .features.plugins import candidates as candidates
from .features.plugins import feature as feature
from .features.plugins import joint_feature as joint_feature
from .features.plugins import tokeniser as tokeniser
from .model.comparison import Comparison as Comparison
from .model.comparison import compare as compare
from .model.file import load as load
from .model.model import Model as Model
from .model.train import train as train
from .training.fit import Solution as Solution
from .training.fit import fit as fit

__version__: str
