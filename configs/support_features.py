"""Feature functions for plugin.yaml and joint.yaml."""

import re

import maxent


@maxent.feature
def opening(doc, length: int = 1):
    yield " ".join(doc.tokens[:length])


@maxent.feature
def amounts(doc):
    if re.search(r"[$£€]\s?\d|\d\.\d\d\b", doc.text):
        yield "money"


@maxent.joint_feature
def names_the_label(doc, label):
    if any(token.startswith(label[:4].lower()) for token in doc.tokens):
        yield "label_in_text"
