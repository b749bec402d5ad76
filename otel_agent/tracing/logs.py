"""Standard logging, masked, with trace ids on each line and each record on its step."""

import inspect
import logging
import os
import sys
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path

from opentelemetry import trace

from otel_agent.analysis.wording import safe_text
from otel_agent.faults import contained, warn_once
from otel_agent.home import find_home, prepare_home
from otel_agent.privacy.marks import WITHHELD
from otel_agent.privacy.masker import Masker
from otel_agent.privacy.settings import content_capture_enabled
from otel_agent.spans import names
from otel_agent.spans.unicode import valid_text
from otel_agent.tracing import errors
from otel_agent.tracing.configuration import current_masker, current_settings
from otel_agent.tracing.values.capture import capture_text

_FILE_BYTES = 5 * 1024 * 1024
_OLDER_FILES = 5
_MAX_MESSAGE_BYTES = 16384

# At DEBUG these write whole requests, and at INFO a line for each one.
_NOISY = (
    "aiohttp anthropic asyncio botocore filelock google_genai grpc hpack httpcore httpcore2 httpx httpx2 "
    "openai urllib3"
)

_handlers: list[logging.Handler] = []


def setup_logging(
    console_level: int | str = logging.INFO,
    file_level: int | str = logging.DEBUG,
    file: str | os.PathLike[str] | None = None,
) -> None:
    """Log tersely to standard error, and fully to a rotating file: `logs/agent.log` in the data folder.

    It replaces an earlier call's handlers, and a plain console handler, which would print unmasked.
    """
    handlers = [
        _dressed(logging.StreamHandler(), console_level, _ConsoleLine()),
        _dressed(_StepHandler(), file_level, None),
    ]
    try:
        handlers.append(_dressed(_PrivateFile(_prepared(file)), file_level, _FileLine()))
    except OSError as error:
        warn_once(
            "log file", "Logging to the console only: %s. Pass file= a path that can be written.", error
        )

    root = logging.getLogger()
    for old in list(root.handlers):
        if old in _handlers or (
            type(old) is logging.StreamHandler and old.stream in (sys.stderr, sys.stdout)
        ):
            root.removeHandler(old)
            old.close()
    _handlers[:] = handlers
    for handler in handlers:
        root.addHandler(handler)
    root.setLevel(min(handler.level for handler in handlers))
    for name in _NOISY.split():
        logging.getLogger(name).setLevel(logging.WARNING)


def _dressed(handler: logging.Handler, level: int | str, line: logging.Formatter | None) -> logging.Handler:
    handler.setLevel(level.upper() if isinstance(level, str) else level)
    handler.setFormatter(line)
    return handler


def _prepared(file: str | os.PathLike[str] | None) -> Path:
    path = Path(file) if file else prepare_home(find_home(current_settings().home)) / "logs" / "agent.log"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


class _PrivateFile(RotatingFileHandler):
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        super().__init__(path, maxBytes=_FILE_BYTES, backupCount=_OLDER_FILES, encoding="utf-8")

    def doRollover(self) -> None:
        super().doRollover()
        os.chmod(self.baseFilename, 0o600)


def _message_of(record: logging.LogRecord) -> str:
    try:
        return record.getMessage()
    except Exception:  # logging's own report of this would print the arguments unmasked
        return f"{record.msg} (its arguments do not fit it)"


def _error_of(record: logging.LogRecord) -> BaseException | None:
    return record.exc_info[1] if record.exc_info else None


def _full_text(record: logging.LogRecord) -> str:
    error = _error_of(record)
    parts = [_message_of(record), errors.traceback_of(error).rstrip() if error else None, record.stack_info]
    return "\n".join(part for part in parts if part)


def _is_content_kept(record: logging.LogRecord) -> bool:
    # The masker keeps no content where tracing is disabled either, and logs must still work there.
    return (
        current_masker().capture_content
        or record.name == "otel_agent"
        or content_capture_enabled(current_settings().capture_content)
    )


def _without_content(record: logging.LogRecord, with_frames: bool) -> str:
    """Only what stands in the program's source: the message's template, and an error's type and frames."""
    frame = inspect.currentframe()
    while frame is not None and not any(record.msg is constant for constant in frame.f_code.co_consts):
        frame = frame.f_back
    text = WITHHELD if frame is None else str(record.msg)
    if error := _error_of(record):
        frames = traceback.format_tb(error.__traceback__) if with_frames else []
        text += f" ({errors.type_name(error)})\n{''.join(frames)}".rstrip()
    return text


def _printable(text: str) -> str:
    # Later lines are indented, so that a message cannot pass for another record.
    return safe_text(current_masker().text(valid_text(text))).replace("\n", "\n    ")


class _ConsoleLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        context = trace.get_current_span().get_span_context()
        run = f"[{context.trace_id:032x}"[:9] + "] " if context.is_valid else ""
        text = _message_of(record)
        if not _is_content_kept(record):
            text = _without_content(record, with_frames=False)
        elif error := _error_of(record):
            text += f" ({type(error).__name__}: {errors.message_of(error)})"
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname} {run}{_printable(text)}"


class _FileLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        context = trace.get_current_span().get_span_context()
        ids = f"{context.trace_id:032x} {context.span_id:016x}" if context.is_valid else "- -"
        place = f"{_printable(record.name)}:{record.lineno}"
        text = _full_text(record) if _is_content_kept(record) else _without_content(record, with_frames=True)
        return f"{self.formatTime(record)} {record.levelname} [{ids}] {place} {_printable(text)}"


class _StepHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The SDK logs while it holds a span's lock, which adding an event would wait for.
        if record.name.partition(".")[0] in ("opentelemetry", "otel_agent"):
            return
        span = trace.get_current_span()
        if span.is_recording():
            with contained("putting a log record on its step"):
                span.add_event(names.LOG_EVENT, _event_of(record, current_masker()))


def _event_of(record: logging.LogRecord, masker: Masker) -> dict[str, str]:
    event = {names.LOG_LEVEL: record.levelname, names.LOG_LOGGER: masker.text(record.name)}
    if masker.capture_content:
        event[names.LOG_MESSAGE] = capture_text(_full_text(record), masker, _MAX_MESSAGE_BYTES)
    return event
