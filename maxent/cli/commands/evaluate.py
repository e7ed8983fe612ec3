"""`maxent evaluate`."""

from maxent.cli.console import note, say, say_json, say_table
from maxent.cli.inputs import corpus_for
from maxent.cli.options import AsJson, Data, ModelFile, Plugins, Report
from maxent.cli.outputs import REPORT, check_output
from maxent.cli.summaries import corpus_rows, evaluation_rows, say_per_label
from maxent.corpus.options import Reading, ReadingFor


def command(
    model_file: ModelFile,
    data: Data,
    as_json: AsJson = False,
    plugins: Plugins = None,
    report: Report = None,
    *,
    reading: Reading,
) -> None:
    """Score a model on labelled data."""

    import maxent

    if report:
        check_output(report, [model_file, data, plugins], REPORT)
    model = maxent.load(model_file, plugins or [])
    corpus = corpus_for(model, data, ReadingFor(**vars(reading), purpose="test"))
    predictions = model.decide(corpus)
    scores = model.classifier.evaluate(model.documents(corpus), predictions, corpus.labels)
    if report:
        from maxent.experiment.report.models import write_model_report

        write_model_report(report, model, corpus, predictions)
    sure = predictions.is_ok
    precision = float(scores.correct[sure].mean()) if sure.any() else None
    if as_json:
        for sentence in corpus.notes:
            note(sentence)
        say_json(scores.to_dict() | {"marked_ok": {"coverage": float(sure.mean()), "precision": precision}})
        return
    rows = [*corpus_rows(corpus), *evaluation_rows(scores)]
    if model.training.abstention or not sure.all():
        right = "" if precision is None else f", of which {precision:.1%} are right"
        rows.append(("Marked ok", f"{sure.mean():.1%} of rows{right}"))
    say_table(rows)
    say()
    say_per_label(scores)
