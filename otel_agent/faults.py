"""How things go wrong: errors that a user can fix, and faults of ours that must stay contained."""

import logging
from types import TracebackType

logger = logging.getLogger("otel_agent")

_already_said: set[str] = set()


class UserError(Exception):
    """Bad input or set-up. The message is one line that names the cause and the remedy."""


def warn_once(topic: str, message: str, *args: object) -> None:
    """Log a warning about the user's set-up, the first time that `topic` comes up."""
    if topic not in _already_said:
        _already_said.add(topic)
        logger.warning(message, *args)


def report_fault(activity: str, fault: BaseException) -> None:
    """Log a fault of ours, once for each activity.

    Only its type and place are logged: its message may quote a value that was not yet masked.
    """
    if activity in _already_said:
        return
    _already_said.add(activity)
    place = "an unknown place"
    frame = fault.__traceback__
    while frame is not None:
        place = f"{frame.tb_frame.f_code.co_filename}:{frame.tb_lineno}"
        frame = frame.tb_next
    logger.error(
        "otel-agent failed while %s (%s at %s). Your program is not affected; please report this.",
        activity,
        type(fault).__name__,
        place,
        extra={"otel_agent_fault": fault},
    )


def forget_what_was_said() -> None:
    _already_said.clear()


class contained:
    """Keeps a fault in our own work from reaching the traced program. Never wrap user code in it.

    It holds no state, so a hot path can keep one instance, or call `report_fault` from `except`.
    """

    __slots__ = ("_activity",)

    def __init__(self, activity: str) -> None:
        self._activity = activity

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: type[BaseException] | None, fault: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if not isinstance(fault, Exception):
            return False
        report_fault(self._activity, fault)
        return True
