"""What the settings leave to held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.errors import SettingError
from maxent.training.targets import Targets, class_factors


@dataclass(frozen=True)
class Wishes:
    """The steps that the settings ask of held-out rows."""

    l2: float | None
    """None to choose it."""
    calibrate: bool
    blend: bool
    precision: float | None
    thresholds: bool
    class_weights: Any
    """Those of a calibrated model, which weigh its decisions. In the fit they would bend its probabilities."""

    @staticmethod
    def of(settings: Settings, multilabel: bool) -> "Wishes":
        l2 = settings.l2 if isinstance(settings.l2, float) else 0.0 if settings.l1 and not settings.l2 else None
        calibrate = (l2 is None or bool(settings.blend)) if settings.calibrate is None else settings.calibrate
        usual = l2 is None and settings.solver == "auto" and not settings.l1 and settings.weighting == "informative"
        if settings.blend and not (
            calibrate and settings.weighting in ("tfidf", "informative") and settings.pairs != "observed"
        ):
            raise SettingError(
                "blend needs calibration, tfidf or informative weighting, and not pairs: observed.", ("blend",)
            )
        if multilabel and isinstance(settings.class_weights, dict):
            raise SettingError("with several labels a row, class_weights can only be balanced.", ("class_weights",))
        blended = calibrate and (usual if settings.blend is None else settings.blend)
        return Wishes(
            l2, calibrate, blended, settings.precision, multilabel, settings.class_weights if calibrate else None
        )

    def for_fitting(self, settings: Settings) -> Settings:
        """The settings without the class weights that are left to the decisions."""
        return settings.model_copy(update={"class_weights": None}) if self.class_weights else settings

    def decision_weights(self, label_counts: Array, documents: int, targets: Targets) -> Array | None:
        """What multiplies each label's probability or, with several labels a row, its odds, when it is chosen."""
        if not self.class_weights:
            return None
        if targets.multilabel:
            return np.asarray((documents - label_counts + 0.5) / (label_counts + 0.5))
        return class_factors(label_counts, targets.labels, self.class_weights)

    def __bool__(self) -> bool:
        return self.l2 is None or self.calibrate or self.precision is not None or self.thresholds
