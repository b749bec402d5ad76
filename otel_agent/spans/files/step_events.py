"""One line of a home-made step log, and when it happened."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, get_args

import msgspec

from otel_agent.spans.times import EPOCH, SECOND

EventType = Literal[
    "user_input", "model_call", "model_response", "tool_call", "tool_result", "error", "final_answer"
]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e8)]
Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**12)]

_LATEST = datetime(2250, 1, 1, tzinfo=UTC)
_SLACK = 2 * SECOND  # `at` is usually cut to whole seconds


class LoggedUsage(msgspec.Struct):
    input: Tokens | None = None
    output: Tokens | None = None


class StepEvent(msgspec.Struct):
    session: str | int
    type: str
    at: str | float
    step: str | int | None = None
    elapsed: Seconds | None = None  # since the session began
    duration: Seconds | None = None
    text: Any = None
    model: str | None = None
    messages: Any = None  # the history, or only its length
    tools: Any = None
    stop_reason: str | None = None
    usage: LoggedUsage | None = None
    tool: str | None = None
    arguments: Any = None
    ok: bool | None = None
    content: Any = None
    message: Any = None
    detail: Any = None


_TYPES = get_args(EventType)
_decode = msgspec.json.Decoder(StepEvent, strict=False).decode


def read_event(encoded: bytes) -> StepEvent:
    """Raises ValueError, with the reason."""
    event = _decode(encoded)
    event.type = event.type.strip().lower()
    if event.type not in _TYPES:
        raise ValueError("its `type` must be one of " + ", ".join(_TYPES))
    if event.type == "tool_call" and not event.tool:
        raise ValueError("a tool_call must name its `tool`")
    event.session = str(event.session)
    if isinstance(event.messages, str) and event.messages.isdecimal():
        event.messages = int(event.messages)
    return event


def moment_of(event: StepEvent) -> datetime:
    """The event's `at`, which may lack a zone. Raises ValueError, with the reason."""
    try:
        if isinstance(event.at, str):
            moment = datetime.fromisoformat(event.at.strip().replace("/", "-"))
        else:
            moment = datetime.fromtimestamp(event.at, UTC)
        if EPOCH + timedelta(days=2) < moment.replace(tzinfo=UTC) < _LATEST:
            return moment
    except (ValueError, OverflowError, OSError):
        pass
    raise ValueError("its `at` must be an ISO time such as 2026-10-01T09:15:35, or seconds since 1970")


class SessionClock:
    """Times one session's events: `elapsed` is the finer clock, and `at` sets it. No two events tie."""

    def __init__(self) -> None:
        self._origin: int | None = None
        self._elapsed = 0
        self.now = 0

    def advance(self, at: int, elapsed_seconds: float | None) -> int:
        if elapsed_seconds is not None:
            elapsed = round(elapsed_seconds * 1e6) * 1000
            # `at` falls behind when summer time ends, and runs ahead when a session is resumed.
            restarted = elapsed < self._elapsed - SECOND // 10
            if self._origin is None or restarted or at - (self._origin + elapsed) > _SLACK:
                self._origin = max(at, self.now) - elapsed
            self._elapsed = elapsed
            at = self._origin + elapsed
        self.now = max(at, self.now + 1000)
        return self.now
