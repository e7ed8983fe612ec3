"""What the settings leave to held-out rows."""

from dataclasses import dataclass

from maxent.errors import SettingError
from maxent.settings import Settings


@dataclass(frozen=True)
class Wishes:
    l2: float | None
    """None to choose it."""
    calibrate: bool
    blend: bool
    precision: float | None
    thresholds: bool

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
        blended = calibrate and (usual if settings.blend is None else settings.blend)
        return Wishes(l2, calibrate, blended, settings.precision, multilabel)

    def __bool__(self) -> bool:
        return self.l2 is None or self.calibrate or self.precision is not None or self.thresholds
