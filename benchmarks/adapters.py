"""Programs written for other libraries, with only an import changed."""

from typing import Any

from benchmarks.harness import Heat, corpus, race, timed, warm


def nltk_program(classifier_class: Any, name: str) -> float:
    """NLTK's own demonstration of guessing a name's gender, with its default algorithm and cutoffs: the accuracy."""
    from nltk.classify.util import accuracy, names_demo_features

    train, test = (
        [(names_demo_features(text), label) for text, label in zip(*corpus(name, split), strict=True)]
        for split in ("train", "test")
    )
    return 100 * accuracy(classifier_class.train(train, trace=0), test)


@race("nltk-program", "An NLTK program, from features to accuracy", "NLTK", 50, "names")
def with_the_import_changed(name: str) -> Heat:
    import nltk

    from maxent.nltk import MaxentClassifier

    ours, our_accuracy = warm(lambda: nltk_program(MaxentClassifier, name))
    peer, peer_accuracy = timed(lambda: nltk_program(nltk.MaxentClassifier, name))
    note = f"accuracy {our_accuracy:.2f}% against {peer_accuracy:.2f}%"
    return Heat(name, peer, ours, note, fair=our_accuracy >= peer_accuracy)
