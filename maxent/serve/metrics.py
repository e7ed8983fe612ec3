"""What the server has done, in the form that Prometheus collects."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, Info

import maxent

# In seconds. A short text takes well under a millisecond.
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)


class Metrics:
    """One application's counts of requests and answers. They hold labels and statuses, and never any text."""

    def __init__(self, digest: str) -> None:
        self.registry = registry = CollectorRegistry()
        Info("maxent_model", "The model that is served", registry=registry).info(
            {"digest": digest, "version": maxent.__version__}
        )
        # Finding a series by its labels takes longer than counting in it, so each is found once.
        self._requests = cache(Counter("maxent_requests", "Requests", ("path", "code"), registry=registry).labels)
        self._seconds = cache(
            Histogram("maxent_request_seconds", "Time to answer", ("path",), buckets=_BUCKETS, registry=registry).labels
        )
        self._statuses = cache(
            Counter("maxent_predictions", "Documents answered", ("status",), registry=registry).labels
        )
        self._labels = cache(Counter("maxent_labels", "Labels given", ("label",), registry=registry).labels)

    def count_request(self, path: str, code: int, seconds: float) -> None:
        """Count a request to one of the application's own paths."""
        self._requests(path, code).inc()
        self._seconds(path).observe(seconds)

    def count_answers(self, answers: Iterable[Mapping[str, Any]]) -> None:
        """Count some predictions by status, and by label."""
        for answer in answers:
            self._statuses(answer["status"]).inc()
            for label in answer["label"] if isinstance(answer["label"], list) else [answer["label"]]:
                self._labels(label).inc()
