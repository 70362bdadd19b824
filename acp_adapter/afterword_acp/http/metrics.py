"""The Prometheus metrics that `/metrics` serves."""

import logging
from collections.abc import Callable
from concurrent.futures import Future

from prometheus_client import CollectorRegistry, Counter, Histogram

from afterword.recall.model import RecallResult
from afterword.session.reporting import describe_error
from afterword.storage.background import SerialExecutor

log = logging.getLogger(__name__)

LAYERS = ("catching up", "code", "memory", "total", "record")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("afterword_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.prompts = Counter("afterword_prompts", "New prompts, by what they got.", ["got"], registry=registry)
        self._calls = Counter("afterword_layer_calls", "Uses of each layer.", ["layer"], registry=registry)
        self._errors = Counter("afterword_layer_errors", "Failures of each layer.", ["layer"], registry=registry)
        self._seconds = Histogram(
            "afterword_layer_seconds", "Time spent in each layer.", ["layer"], buckets=_BUCKETS, registry=registry
        )
        for layer in LAYERS:  # A series that starts at zero lets `rate` see its first error.
            for metric in (self._calls, self._errors, self._seconds):
                metric.labels(_format_label(layer))

    def observe_recall(self, recall: RecallResult) -> None:
        for layer, milliseconds in recall.milliseconds.items():
            self._calls.labels(_format_label(layer)).inc()
            self._seconds.labels(_format_label(layer)).observe(milliseconds / 1000)
        for layer in recall.failed_stages:
            self._errors.labels(_format_label(layer)).inc()

    def observe_recall_failure(self, error: Exception) -> None:
        """The `__notes__` of `error` name the layers that it propagated through."""
        for layer in {"total", *getattr(error, "__notes__", ())} & set(LAYERS):
            self._calls.labels(_format_label(layer)).inc()
            self._errors.labels(_format_label(layer)).inc()

    def measure_write(self, write: Callable[[], None]) -> None:
        self._calls.labels("record").inc()
        with self._seconds.labels("record").time(), self._errors.labels("record").count_exceptions():
            write()


class MeasuredExecutor(SerialExecutor):
    """Runs the writes of all conversations in order, and counts them under the layer `record`."""

    def __init__(self, metrics: Metrics) -> None:
        super().__init__(lambda error: log.warning("A turn was not recorded: %s", describe_error(error)))
        self._metrics = metrics

    def submit(self, function: Callable[[], None]) -> Future[None]:
        return super().submit(lambda: self._metrics.measure_write(function))


def _format_label(layer: str) -> str:
    return layer.replace(" ", "_")
