"""scikit-learn estimators. Their parameters are maxent's settings, where None stands for maxent's default."""

from maxent._util.extras import require

require("sklearn", "sklearn")

from maxent.sklearn.matrices import MaxentClassifier  # noqa: E402
from maxent.sklearn.texts import TextClassifier  # noqa: E402
from maxent.sklearn.vectoriser import TextVectorizer  # noqa: E402

__all__ = ["MaxentClassifier", "TextClassifier", "TextVectorizer"]
