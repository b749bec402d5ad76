"""Prometheus metrics: the service's own work, and figures on the stored runs."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from otel_agent.analysis.run import FindingKind, Outcome
from otel_agent.faults import UserError
from otel_agent.spans.otlp_rules import Decoded
from otel_agent.store.views import Durations, Filter, Stats

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MAX_NAMES = 50  # tools, and models, that get series of their own
OTHER = "_OTHER"
WINDOWS = {"1h": 3_600, "24h": 86_400}

_MAX_NAME_LENGTH = 120
_REFUSALS = {
    400: "invalid",
    401: "no_token",
    403: "foreign_host_or_origin",
    413: "too_large",
    415: "unsupported_encoding",
    503: "unavailable",
}

Sample = tuple[str, dict[str, str], float | None]

_HELP = {
    "spans": "Spans",
    "runs": "Runs, by outcome",
    "findings": "Runs with a finding, by its kind",
    "tokens": "Tokens; input includes the cache's, and output includes reasoning",
    "cost_usd": "Cost of the priced model calls",
    "unpriced_calls": "Model calls whose cost is unknown",
    "run_duration_seconds": "Duration of runs",
    "tool_calls": "Tool calls",
    "tool_errors": "Tool calls that failed",
    "tool_duration_seconds": "Duration of tool calls",
    "model_calls": "Model calls",
    "model_errors": "Model calls that failed",
    "model_duration_seconds": "Duration of model calls",
}


class Metrics:
    def __init__(self, stats: Callable[[Filter], Stats]) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_StoredRuns(stats))
        self._spans = Counter("otel_agent_intake_spans", "Spans received", ["result"], registry=registry)
        self._refusals = Counter("otel_agent_refusals", "Requests refused", ["reason"], registry=registry)
        self._duration = Histogram(
            "otel_agent_intake_duration_seconds",
            "From a request's last byte to its commit",
            registry=registry,
        )
        self._lag = Histogram(
            "otel_agent_intake_lag_seconds",
            "From the end of a request's newest span to its commit",
            buckets=(0.1, 0.5, 1, 2, 5, 10, 30, 60, 300, 1_800),
            registry=registry,
        )
        self.bytes_held = Gauge(
            "otel_agent_intake_held_bytes", "Bytes of the requests under way", registry=registry
        )
        self.journal_lag = Gauge(
            "otel_agent_journal_lag_seconds", "Since the store last had all of the journal", registry=registry
        )
        # A series that starts at zero lets `increase` see its first event.
        self._accepted, self._rejected = self._spans.labels("accepted"), self._spans.labels("rejected")
        for reason in _REFUSALS.values():
            self._refusals.labels(reason)

    def count_intake(self, decoded: Decoded, seconds: float) -> None:
        self._accepted.inc(len(decoded.spans))
        self._rejected.inc(len(decoded.rejections))
        self._duration.observe(seconds)
        if newest := max((span.end_time_unix_nano or 0 for span in decoded.spans), default=0):
            self._lag.observe(max(time.time() - newest / 1e9, 0))

    def count_refusal(self, status: int) -> None:
        if status in _REFUSALS:
            self._refusals.labels(_REFUSALS[status]).inc()

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _StoredRuns(Collector):
    """Gauges, not counters: a late span changes its run's figures, and pruning lowers the totals."""

    def __init__(self, stats: Callable[[Filter], Stats]) -> None:
        self._stats = stats
        self._lock = threading.Lock()
        self._families: list[Metric] = []
        self._good_until = 0.0

    def collect(self) -> Iterator[Metric]:
        up = True
        with self._lock:
            if (began := time.monotonic()) >= self._good_until:
                try:
                    self._families = self._query()
                except UserError:
                    self._families, up = [], False
                else:
                    # On a store so large that this is slow, scrapes take a twentieth of the time at most.
                    took = time.monotonic() - began
                    self._good_until = began + took * 20 if took > 1 else 0.0
            families = self._families
        yield GaugeMetricFamily("otel_agent_store_up", "Whether the store answered", value=up)
        yield from families

    def _query(self) -> list[Metric]:
        totals = {
            name: Metric(f"otel_agent_{name}", f"{text} (all stored)", "gauge")
            for name, text in _HELP.items()
        }
        recent = {
            name: Metric(f"otel_agent_recent_{name}", f"{text} (runs started in the window)", "gauge")
            for name, text in _HELP.items()
        }
        _fill(totals, self._stats(Filter()), {})
        for window, seconds in WINDOWS.items():
            _fill(recent, self._stats(Filter(since=time.time_ns() - seconds * 10**9)), {"window": window})
        return [*totals.values(), *recent.values()]


def _fill(families: dict[str, Metric], stats: Stats, shared_labels: dict[str, str]) -> None:
    for name, labels, value in _samples(stats):
        if value is not None:  # unknown is left out, never shown as zero
            families[name].add_sample(families[name].name, labels | shared_labels, value)


def _samples(stats: Stats) -> Iterator[Sample]:
    yield "spans", {}, stats.spans
    for outcome in get_args(Outcome):
        yield "runs", {"outcome": outcome}, getattr(stats.runs, outcome)
    for kind in get_args(FindingKind):
        yield "findings", {"kind": kind}, stats.findings.get(kind, 0)
    for kind in ("input", "output", "cache_read", "cache_write", "reasoning"):
        yield "tokens", {"type": kind}, getattr(stats.usage, f"{kind}_tokens")
    yield "cost_usd", {}, stats.usage.cost_usd
    yield "unpriced_calls", {}, stats.usage.unpriced_calls
    yield from _quantiles("run_duration_seconds", {}, stats.runs.duration_ms)
    for label, rows in (("tool", stats.tools), ("model", stats.models)):
        # A model can invent tool names without end, so only the most called get series of their own.
        usable = [row for row in rows if len(row.name) <= _MAX_NAME_LENGTH and row.name != OTHER]
        named = sorted(usable, key=lambda row: (-row.calls, row.name))[:MAX_NAMES]
        for row in named:
            yield f"{label}_calls", {label: row.name}, row.calls
            yield f"{label}_errors", {label: row.name}, row.errors
            yield from _quantiles(f"{label}_duration_seconds", {label: row.name}, row.duration_ms)
        if len(named) < len(rows):
            for count in ("calls", "errors"):
                rest = sum(getattr(row, count) for row in rows) - sum(getattr(row, count) for row in named)
                yield f"{label}_{count}", {label: OTHER}, rest


def _quantiles(name: str, labels: dict[str, str], durations: Durations) -> Iterator[Sample]:
    for percentile, milliseconds in (("50", durations.p50), ("95", durations.p95), ("99", durations.p99)):
        yield name, labels | {"percentile": percentile}, None if milliseconds is None else milliseconds / 1000
