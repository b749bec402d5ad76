"""Delivering the journal on request, for `otel-agent send`."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import msgspec

from otel_agent.export.backlog import chunks_so_far
from otel_agent.export.backoff import Backoff
from otel_agent.export.delivery import Delivery, Undelivered
from otel_agent.export.drops import Drops
from otel_agent.export.endpoint import Endpoint
from otel_agent.export.journal_reader import spans_in
from otel_agent.export.segments import CLOCK_SLACK_NS, Mark, newest_first, read_chunks
from otel_agent.export.series import series_in
from otel_agent.export.transport import Answer

_UNREACHABLE_SECONDS = 1.0


class Sent(msgspec.Struct):
    endpoint: str
    delivered: int
    refused: int
    problem: str | None  # why it stopped early, and the remedy


def send_backlog(home: Path, endpoint: Endpoint, destinations: list[str], patience: float) -> Sent:
    """Deliver to `endpoint` what is owed to `destinations`, and mark that as delivered."""

    def send(delivery: Delivery) -> None:
        for series in series_in(home):
            if series.destination in destinations:
                # A running program's series is sent too, as its own credentials may be wrong.
                with series.claim() or nullcontext():
                    delivery.send(chunks_so_far(series, series.delivered()), series.save_delivered)

    return _run(send, endpoint, Drops(home), patience)


def send_history(home: Path, endpoint: Endpoint, since: int, patience: float) -> Sent:
    """Deliver each run with a step that ended at or after `since`, whole, whatever it was recorded for."""
    segments = newest_first(home)
    runs: set[str] = set()
    earliest = since
    for modified, segment in segments if since else []:
        if modified + CLOCK_SLACK_NS >= since:
            for span in spans_in(segment):
                if (span.end_time_unix_nano or time.time_ns()) >= since:
                    runs.add(span.trace_id)
                    earliest = min(earliest, span.start_time_unix_nano)
    chunks = (
        chunk
        for modified, segment in reversed(segments)
        if modified + CLOCK_SLACK_NS >= earliest
        for chunk in read_chunks([segment], Mark())
    )

    def send(delivery: Delivery) -> None:
        delivery.send(chunks, keep=lambda span: not since or span.trace_id in runs)

    return _run(send, endpoint, Drops(None), patience)


def probe(endpoint: Endpoint) -> Answer:
    delivery = Delivery(endpoint, Drops(None), lambda answer: False)
    try:
        return delivery.probe()
    finally:
        delivery.close()


def _run(send: Callable[[Delivery], None], endpoint: Endpoint, drops: Drops, patience: float) -> Sent:
    """Gives up after `patience` seconds without progress, and sooner on an endpoint that was never there."""
    backoff, accepted, stalled_at = Backoff(), -1, 0.0

    def should_retry(answer: Answer) -> bool:
        nonlocal accepted, stalled_at
        if delivery.accepted > accepted:
            accepted, stalled_at = delivery.accepted, time.monotonic()
            backoff.reset()
        backoff.fail(answer)
        is_absent = answer.verdict == "unreachable" and not accepted
        if backoff.due - stalled_at > (min(patience, _UNREACHABLE_SECONDS) if is_absent else patience):
            return False
        time.sleep(max(backoff.due - time.monotonic(), 0))
        return True

    delivery = Delivery(endpoint, drops, should_retry)
    problem = None
    try:
        send(delivery)
    except Undelivered as failure:
        problem = f"{failure.answer.detail}. {failure.answer.remedy}"
    finally:
        delivery.close()
        drops.save()
    return Sent(endpoint.shown, delivery.accepted, delivery.refused, problem)
