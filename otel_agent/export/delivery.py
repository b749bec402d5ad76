"""OTLP's rules for refusals: what to send again, what to split, and when a span is itself to blame."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from otel_agent.export.drops import Drops
from otel_agent.export.endpoint import Endpoint
from otel_agent.export.limits import SMALLEST_VALUE_BYTES
from otel_agent.export.lines import decode_chunk
from otel_agent.export.segments import Chunk, Mark
from otel_agent.export.transport import Answer, Transport, open_transport
from otel_agent.export.trimming import WORST_GROWTH, may_need_trimming, trimmed
from otel_agent.faults import warn_once
from otel_agent.spans.record import Span

# Half of the 4 MiB that gRPC receivers take by default.
_REQUEST_BYTES = 2 << 20
_QUICK_REQUEST_BYTES = 64 << 10
_SMALLEST_REQUEST_BYTES = 4096
_NOT_ABOUT_THE_SPANS = ("busy", "unreachable", "timed_out", "misconfigured")
_FIRST_PATIENCE = 32
_MOST_PATIENCE = 4096


class Undelivered(Exception):
    """Nothing more can be delivered now. What was not confirmed is kept."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.detail)
        self.answer = answer


class _Sized(NamedTuple):
    spans: list[Span]
    sizes: list[int]

    def part(self, start: int, end: int) -> "_Sized":
        return _Sized(self.spans[start:end], self.sizes[start:end])


class Delivery:
    """Sends journal lines to one endpoint.

    A span is given up only when it was refused on its own by a receiver that is shown to work, so that a
    wrong address or a broken receiver loses nothing. `should_retry` is asked after each failure that may
    pass; it waits before it says yes.
    """

    def __init__(self, endpoint: Endpoint, drops: Drops, should_retry: Callable[[Answer], bool]) -> None:
        self.accepted = 0
        self.refused = 0
        self._endpoint = endpoint
        self._drops = drops
        self._should_retry = should_retry
        self._transport: Transport | None = None
        self._request_bytes = _REQUEST_BYTES
        self._patience = _FIRST_PATIENCE  # how many refusals in a row are put down to the spans
        self._suspects: list[tuple[_Sized, Answer]] = []
        self._refusals = 0
        self._witness: Span | None = None  # the span that was accepted last
        self.start_round()

    def start_round(self) -> None:
        """Forget what the receiver was seen to do before."""
        self._receiver_works = False
        self._takes_empty_requests: bool | None = None

    def send(
        self,
        chunks: Iterable[Chunk],
        confirm: Callable[[Mark], None] = lambda mark: None,
        keep: Callable[[Span], bool] | None = None,
    ) -> None:
        """Deliver the finished spans, calling `confirm` with the place up to which all is settled.

        Raises Undelivered, or NewerJournal on reaching a line from a newer release.
        """
        self._suspects, self._refusals = [], 0
        damaged = 0
        for chunk in chunks:
            lines = decode_chunk(chunk)
            damaged += lines.damaged
            self._send_all(self._prepared(lines.spans, lines.sizes, keep))
            self._settle_suspects()
            if not self._suspects:
                if damaged:
                    self._drops.add("damaged", damaged)
                    damaged = 0
                confirm(lines.end)
            if lines.newer:
                raise lines.newer
        if self._suspects:
            raise Undelivered(self._suspects[-1][1])

    def probe(self) -> Answer:
        """What the endpoint says to a request with no spans."""
        return self._attempt([])

    def close(self) -> None:
        if self._transport:
            self._transport.close()

    def _prepared(self, spans: list[Span], sizes: list[int], keep: Callable[[Span], bool] | None) -> _Sized:
        limit = self._endpoint.max_value_bytes
        surely_fits = limit // WORST_GROWTH
        prepared = _Sized([], [])
        for span, size in zip(spans, sizes, strict=True):
            if span.end_time_unix_nano is None or (keep and not keep(span)):
                continue
            if size > surely_fits and may_need_trimming(size, span, limit):
                span, size = trimmed(span, limit, max(limit * 2, _REQUEST_BYTES))
            prepared.spans.append(span)
            prepared.sizes.append(size)
        return prepared

    def _send_all(self, batch: _Sized) -> None:
        start = size = 0
        for index, span_size in enumerate(batch.sizes):
            if size and size + span_size > self._request_bytes:
                self._send_batch(batch.part(start, index))
                start, size = index, 0
            size += span_size
        if size:
            self._send_batch(batch.part(start, len(batch.spans)))

    def _send_batch(self, batch: _Sized) -> None:
        count, size = len(batch.spans), sum(batch.sizes)
        answer = self._request(batch.spans, can_shrink=count > 1 and size > _QUICK_REQUEST_BYTES)
        if answer.verdict == "accepted":
            return
        if answer.verdict == "timed_out":  # A slow link or receiver may manage less at a time.
            self._request_bytes = min(self._request_bytes, size // 2)
            self._send_all(batch)
            return
        is_bad_data = answer.verdict == "invalid" and self._is_selective()
        if not is_bad_data:
            self._refusals += 1
            if self._refusals > self._patience:
                self._patience = min(self._patience * 2, _MOST_PATIENCE)
                raise Undelivered(answer)

        if count > 1:
            if answer.verdict == "too_large":
                self._request_bytes = max(min(self._request_bytes, size // 2), _SMALLEST_REQUEST_BYTES)
            self._send_all(batch.part(0, count // 2))
            self._send_all(batch.part(count // 2, count))
            return
        if answer.verdict == "too_large":
            span, smaller = trimmed(batch.spans[0], max(size // 2, SMALLEST_VALUE_BYTES), size // 2)
            if smaller < size:
                self._send_batch(_Sized([span], [smaller]))
                return
        if is_bad_data:
            self._give_up(1, f": {answer.detail}")
        else:
            self._suspects.append((batch, answer))

    def _is_selective(self) -> bool:
        """Whether "bad request" is about the spans, and not what the endpoint says to anything."""
        if not self._receiver_works and self._takes_empty_requests is None:
            self._takes_empty_requests = self._request([]).verdict == "accepted"
        return self._receiver_works or bool(self._takes_empty_requests)

    def _settle_suspects(self) -> None:
        """A span is to blame if it is refused again straight after the receiver has accepted another."""
        if not self._suspects or self._witness is None:
            return
        # Only now is a span sent twice, and only when no fresh one has just shown the receiver to work.
        if self._refusals and self._attempt([self._witness]).verdict != "accepted":
            return
        self._refusals = 0
        while self._suspects:
            answer = self._request(self._suspects.pop(0)[0].spans)
            if answer.verdict != "accepted":
                self._give_up(1, f": {answer.detail}")

    def _request(self, spans: list[Span], *, can_shrink: bool = False) -> Answer:
        while (answer := self._attempt(spans)).verdict in _NOT_ABOUT_THE_SPANS:
            if answer.verdict == "misconfigured" or not self._should_retry(answer):
                raise Undelivered(answer)
            if answer.verdict == "timed_out" and can_shrink:
                break
        if answer.verdict == "accepted" and spans:
            self._receiver_works, self._refusals, self._patience = True, 0, _FIRST_PATIENCE
            # A refusal for size may have been a passing quota, so the size creeps back.
            self._request_bytes = min(self._request_bytes * 101 // 100, _REQUEST_BYTES)
            rejected = min(max(answer.rejected, 0), len(spans))
            self.accepted += len(spans) - rejected
            self._witness = self._witness if rejected else spans[-1]
            if rejected:
                self._give_up(rejected, answer.detail)
            elif answer.detail:
                warn_once(
                    "receiver's warning",
                    "%s took the spans, but warns%s",
                    self._endpoint.shown,
                    answer.detail,
                )
        return answer

    def _attempt(self, spans: list[Span]) -> Answer:
        self._transport = self._transport or open_transport(self._endpoint)
        try:
            return self._transport.send(spans)
        except (ValueError, TypeError, RecursionError):
            return Answer("invalid", "OTLP cannot hold it")

    def _give_up(self, count: int, reason: str) -> None:
        self.refused += count
        self._drops.add("refused", count)
        warn_once(
            "refused",
            "%s refused a span%s. Other spans are not held up; `otel-agent doctor` counts the refused ones.",
            self._endpoint.shown,
            reason,
        )
