"""What an exception that leaves a step means, and how it reads."""

import os
import traceback

from otel_agent.spans.step import Ending
from otel_agent.tracing.steering import NotAFailure
from otel_agent.tracing.values.families import lineage

_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep

_CONTROL_FLOW: dict[str, Ending] = {
    "asyncio.CancelledError": "cancelled",
    "builtins.GeneratorExit": "closed_early",
    "builtins.KeyboardInterrupt": "interrupted",
    "concurrent.CancelledError": "cancelled",
    "langgraph.GraphBubbleUp": "interrupted",
    "pydantic_ai.ApprovalRequired": "interrupted",
    "pydantic_ai.CallDeferred": "interrupted",
    "trio.Cancelled": "cancelled",
}


def ending_of(error: BaseException, interrupts: tuple[type[BaseException], ...]) -> Ending | None:
    """None if the exception is a failure."""
    if isinstance(error, NotAFailure):
        return error.ending
    if isinstance(error, interrupts) or (isinstance(error, SystemExit) and not error.code):
        return "interrupted"
    if isinstance(error, BaseExceptionGroup):
        endings = [ending_of(member, interrupts) for member in error.exceptions]
        return "stopped" if "stopped" in endings else endings[0] if all(endings) else None
    return next((_CONTROL_FLOW[name] for name in lineage(type(error)) if name in _CONTROL_FLOW), None)


def type_name(error: BaseException) -> str:
    """The class's name, with its module unless it is built in, the script's own, or ours."""
    kind = type(error)
    if str(kind.__module__).partition(".")[0] in ("builtins", "__main__", "otel_agent"):
        return kind.__name__
    return f"{kind.__module__}.{kind.__qualname__}"


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return f"<{type(error).__name__} could not be turned into text>"


def traceback_of(error: BaseException) -> str:
    """As Python prints it, less the frames of our wrappers."""
    report = traceback.TracebackException.from_exception(error, compact=True)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OUR_FOLDER)]
    return "".join(report.format())
