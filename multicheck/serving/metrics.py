"""Prometheus metrics. Every ingress replica sends its samples to one registry, so any of them can answer a scrape."""

from typing import Literal, NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest

Metric = Literal["requests", "verdicts", "reviews", "unjudged", "ocr_failures", "ocr_cache_hits", "stage_seconds"]

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_COUNTERS: dict[Metric, tuple[str, tuple[str, ...]]] = {
    "requests": ("Requests to the API.", ("route", "status")),
    "verdicts": ("Verdicts given.", ("model", "label")),
    "reviews": ("Verdicts that need review.", ("model",)),
    "unjudged": ("Pairs that could not be judged.", ("model",)),
    "ocr_failures": ("Images whose text could not be read.", ("model",)),
    "ocr_cache_hits": ("Images whose text was already known.", ("model",)),
}


class Sample(NamedTuple):
    metric: Metric
    labels: tuple[str, ...]
    value: float = 1


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._counters = {
            name: Counter(name, meaning, labels, namespace="multicheck", registry=self._registry)
            for name, (meaning, labels) in _COUNTERS.items()
        }
        self._stages = Histogram(
            "multicheck_stage_seconds",
            "Time that a pair spends in each stage, waiting included.",
            ("model", "stage"),
            buckets=_SECONDS,
            registry=self._registry,
        )

    def record(self, sample: Sample) -> None:
        if sample.metric == "stage_seconds":
            self._stages.labels(*sample.labels).observe(sample.value)
        else:
            self._counters[sample.metric].labels(*sample.labels).inc(sample.value)

    def render(self) -> bytes:
        return generate_latest(self._registry)
