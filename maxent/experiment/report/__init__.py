"""report.html: one file with no script, which loads nothing."""

from maxent.experiment.report.models import write_model_report, write_training_report
from maxent.experiment.report.page import write_report

__all__ = ["write_model_report", "write_report", "write_training_report"]
