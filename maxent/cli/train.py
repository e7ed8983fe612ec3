"""`maxent train`."""

from maxent.cli.options import Data, NewModel, given
from maxent.cli.outputs import check_output, save_trained
from maxent.cli.summaries import say_trained
from maxent.corpus.options import Reading


def command(data: Data, output: NewModel, *, reading: Reading) -> None:
    """Train a model on labelled data."""
    import maxent

    check_output(output, data)
    corpus = maxent.read_corpus(data, **given(reading))
    model = maxent.train(corpus)
    say_trained(corpus, model, save_trained(model, output))
