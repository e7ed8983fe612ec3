"""`maxent evaluate`."""

from maxent.cli.console import note, say, say_json, say_table
from maxent.cli.inputs import corpus_for
from maxent.cli.options import AsJson, Data, ModelFile, Plugins, Report
from maxent.cli.outputs import REPORT, check_output
from maxent.cli.summaries import corpus_rows, evaluation_rows, precision_by_label, say_per_label
from maxent.corpus.options import Reading, ReadingFor
from maxent.errors import percent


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
        counts = zip(map(str, scores.labels), scores.label_counts(sure).tolist(), strict=True)
        by_label = {
            label: {"documents": given, "precision": right / given} for label, (given, right) in counts if given
        }
        marked = {"coverage": float(sure.mean()), "precision": precision, "per_label": by_label}
        say_json(scores.to_dict() | {"marked_ok": marked})
        return
    rows = [*corpus_rows(corpus), *evaluation_rows(scores)]
    if model.training.abstention or not sure.all():
        right = "" if precision is None else f", of which {percent(precision)} are right"
        rows.append(("Marked ok", f"{percent(sure.mean())} of rows{right}"))
    for promise in scores.promises:
        rows.append(("Promise", str(promise)))
        if promise.kind == "precision" and promise.documents:
            rows.append(("", precision_by_label(scores.labels, scores.label_counts(sure).tolist(), promise.goal)))
    say_table(rows)
    say()
    say_per_label(scores, sure if model.classifier.rule.least_probability else None)
