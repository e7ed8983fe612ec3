"""`maxent update`."""

from maxent.cli.inputs import corpus_for
from maxent.cli.options import Data, ModelFile, NewModel, Plugins
from maxent.cli.outputs import MODEL, check_output, save_trained
from maxent.cli.summaries import say_trained
from maxent.corpus.options import Reading


def command(model_file: ModelFile, data: Data, output: NewModel, plugins: Plugins = None, *, reading: Reading) -> None:
    """Learn from new rows, words and labels, without the old data."""
    import maxent

    check_output(output, [model_file, data, plugins], MODEL)
    old = maxent.load(model_file, plugins or [])
    corpus = corpus_for(old, data, reading)
    model = old.update(corpus)
    new = [label for label in model.labels if label not in old.labels]
    say_trained(corpus, model, save_trained(model, output), ("New labels", ", ".join(map(str, new)) or "none"))
