"""`maxent train`."""

from maxent.cli.console import say_table
from maxent.cli.options import Data, NewModel, given
from maxent.cli.outputs import check_output
from maxent.cli.summaries import corpus_rows, training_rows
from maxent.corpus.options import Reading


def command(data: Data, output: NewModel, *, reading: Reading) -> None:
    """Train a model on labelled data."""
    import maxent

    check_output(output, data)
    corpus = maxent.read_corpus(data, **given(reading))
    model = maxent.train(corpus)
    model.save(output)
    say_table([*corpus_rows(corpus), *training_rows(model)])
