"""NLTK's MaxentClassifier on our solvers. NLTK's encodings are here too, so that only an import changes."""

from nltk.classify.maxent import (
    BinaryMaxentFeatureEncoding,
    FunctionBackedMaxentFeatureEncoding,
    GISEncoding,
    MaxentFeatureEncodingI,
    TadmEventMaxentFeatureEncoding,
    TypedMaxentFeatureEncoding,
)

from maxent.nltk.classifier import MaxentClassifier

ConditionalExponentialClassifier = MaxentClassifier

__all__ = [
    "BinaryMaxentFeatureEncoding",
    "ConditionalExponentialClassifier",
    "FunctionBackedMaxentFeatureEncoding",
    "GISEncoding",
    "MaxentClassifier",
    "MaxentFeatureEncodingI",
    "TadmEventMaxentFeatureEncoding",
    "TypedMaxentFeatureEncoding",
]
