"""From a request's bytes to committed spans, whichever transport brought them."""

import gzip
import io
import threading
import time
import zlib
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from types import TracebackType
from typing import Self

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from otel_agent.faults import UserError, report_fault
from otel_agent.privacy.masker import Masker
from otel_agent.server.errors import RETRY_LATER, Refusal, refusal_for, too_large
from otel_agent.server.metrics import Metrics
from otel_agent.server.protocol import MAX_BODY_BYTES, MAX_SPANS_PER_REQUEST
from otel_agent.spans.otlp_rules import Decoded
from otel_agent.spans.record import Span
from otel_agent.store.views import StoreUnavailable

MAX_BYTES_HELD = 2 * MAX_BODY_BYTES  # by all the requests under way, before and after decompression
ENCODINGS = ("identity", "gzip", "deflate")

# Even an empty request holds a connection and a place in the queue.
_BYTES_PER_REQUEST = 128 * 2**10


class Budget:
    """Bounds the memory of the requests under way."""

    def __init__(self, limit: int) -> None:
        self.held = 0
        self._limit = limit
        self._lock = threading.Lock()

    def change(self, size: int) -> None:
        with self._lock:
            if self.held + size > self._limit:
                raise Refusal(503, "The service is busy. Send this again in a moment.", RETRY_LATER)
            self.held += size


class Share:
    """One request's part of the budget, given back when the block ends."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._size = 0

    def take(self, size: int) -> None:
        self._budget.change(size)
        self._size += size

    def __enter__(self) -> Self:
        self.take(_BYTES_PER_REQUEST)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._budget.change(-self._size)


class SharedCommits:
    """Requests that arrive during one commit all go into the next."""

    def __init__(self, add: Callable[[list[Span]], object]) -> None:
        self._add = add
        self._waiting: deque[tuple[list[Span], Future[None]]] = deque()
        self._writing = threading.Lock()

    def commit(self, spans: list[Span]) -> None:
        outcome: Future[None] = Future()
        self._waiting.append((spans, outcome))
        with self._writing:
            if not outcome.done():
                self._write([self._waiting.popleft() for _ in range(len(self._waiting))])
        outcome.result()

    def _write(self, group: list[tuple[list[Span], Future[None]]]) -> None:
        try:
            self._add([span for spans, _ in group for span in spans])
        except Exception as fault:
            if len(group) > 1 and not isinstance(fault, StoreUnavailable):
                # The fault may lie in one request's data, and must not cost the others.
                for request in group:
                    self._write([request])
                return
            for _, outcome in group:
                outcome.set_exception(fault)
        else:
            for _, outcome in group:
                outcome.set_result(None)


class Intake:
    def __init__(self, add: Callable[[list[Span]], object], masker: Masker, metrics: Metrics) -> None:
        self._commits = SharedCommits(add)
        self._masker = masker
        self._metrics = metrics
        self._budget = Budget(MAX_BYTES_HELD)
        # Decoding holds the interpreter anyway. Taking turns bounds its memory, and leaves the thread
        # that commits fewer rivals.
        self._decoding = threading.Lock()
        metrics.bytes_held.set_function(lambda: self._budget.held)

    def share(self) -> Share:
        return Share(self._budget)

    def accept(
        self, body: bytes, decode: Callable[[bytes, int], Decoded], share: Share, encoding: str = "identity"
    ) -> ExportTraceServiceResponse:
        """Return once the valid spans are committed. Raises Refusal, with 503 if a retry may work."""
        began = time.monotonic()
        try:
            with self._decoding:
                if encoding != "identity":
                    packed_size, body = len(body), _inflated(body, encoding)
                    share.take(max(len(body) - packed_size, 0))
                decoded = decode(body, MAX_SPANS_PER_REQUEST)
                spans = decoded.spans = list(map(self._masker.span, decoded.spans))
            if spans:
                self._commits.commit(spans)
        except Refusal:
            raise
        except UserError as error:
            raise refusal_for(error) from None
        except Exception as fault:
            report_fault("storing spans", fault)
            raise Refusal(503, "The spans could not be stored. See the service's log.", RETRY_LATER) from None
        self._metrics.count_intake(decoded, time.monotonic() - began)
        return ExportTraceServiceResponse(partial_success=_partial_success(decoded.rejections))


def _inflated(body: bytes, encoding: str) -> bytes:
    try:
        if encoding == "gzip":
            inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        else:
            stream = zlib.decompressobj()
            inflated = stream.decompress(body, MAX_BODY_BYTES + 1)
            if not stream.eof and len(inflated) <= MAX_BODY_BYTES:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise Refusal(400, f"The body is not whole {encoding} data. Check its Content-Encoding.") from None
    if len(inflated) > MAX_BODY_BYTES:
        raise too_large(MAX_BODY_BYTES)
    return inflated


def _partial_success(rejections: list[str]) -> ExportTracePartialSuccess | None:
    if not rejections:
        return None
    reasons = "; ".join(f"{reason} ({count})" for reason, count in Counter(rejections).most_common(5))
    return ExportTracePartialSuccess(rejected_spans=len(rejections), error_message=reasons)
