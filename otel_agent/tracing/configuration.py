"""The settings in force, and the tracer and exporter that follow from them."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from weakref import WeakSet

from opentelemetry import trace
from opentelemetry.sdk.trace import SpanLimits, SpanProcessor

from otel_agent.export.exporter import AgentSpanExporter
from otel_agent.faults import report_fault
from otel_agent.home import find_home
from otel_agent.privacy.masker import Masker, masker_for
from otel_agent.privacy.settings import Masking, content_capture_enabled, recording_enabled
from otel_agent.spans import names
from otel_agent.spans.record import Span
from otel_agent.tracing import providers
from otel_agent.tracing.definition import checked_value_limit
from otel_agent.tracing.ids import replace_stock_ids
from otel_agent.tracing.relay import relay
from otel_agent.tracing.shield import shield
from otel_agent.tracing.values.walker import DEFAULT_MAX_BYTES


@dataclass(frozen=True)
class Settings:
    explicit: bool = False
    service_name: str | None = None
    otlp_endpoint: str | Literal[False] | None = None
    headers: Mapping[str, str] | None = None
    home: str | os.PathLike[str] | None = None
    console: bool = False
    capture_content: bool | None = None
    masking: Masking | None = None
    max_value_bytes: int = DEFAULT_MAX_BYTES
    interrupts: tuple[type[BaseException], ...] = ()
    journal: bool = True
    max_journal_bytes: int | None = None
    tracer_provider: trace.TracerProvider | None = None


@dataclass(frozen=True, eq=False)
class Recording:
    settings: Settings
    tracer: trace.Tracer
    masker: Masker
    max_value_bytes: int
    exporter: AgentSpanExporter | None = None
    console: SpanProcessor | None = None
    joined: trace.TracerProvider | None = None
    # The global provider when there was none to join. If it changes, the application has set one up.
    placeholder: trace.TracerProvider | None = None


_lock = threading.RLock()
_recording: Recording | None = None
_our_exporters: WeakSet[AgentSpanExporter] = WeakSet()
_sandbox: tuple[Path, Callable[[Span], None]] | None = None


def configure(
    service_name: str | None = None,
    *,
    otlp_endpoint: str | Literal[False] | None = None,
    headers: Mapping[str, str] | None = None,
    home: str | os.PathLike[str] | None = None,
    console: bool = False,
    capture_content: bool | None = None,
    masking: Masking | None = None,
    max_value_bytes: int = DEFAULT_MAX_BYTES,
    interrupts: Iterable[type[BaseException]] = (),
    journal: bool = True,
    max_journal_bytes: int | None = None,
    handle_sigterm: bool = False,
    tracer_provider: trace.TracerProvider | None = None,
) -> None:
    """Set up tracing. Optional; a later call replaces the settings of an earlier one.

    Joins the application's tracer provider, or installs one if there is none, so that other
    instrumentors' spans are recorded too. Each argument is described in docs/tracing.md.
    """
    settings = Settings(
        explicit=True,
        service_name=service_name,
        otlp_endpoint=otlp_endpoint,
        headers=headers,
        home=home,
        console=console,
        capture_content=capture_content,
        masking=masking,
        max_value_bytes=checked_value_limit(max_value_bytes),
        interrupts=tuple(interrupts),
        journal=journal,
        max_journal_bytes=max_journal_bytes,
        tracer_provider=tracer_provider,
    )
    with _lock:
        _switch_to(_set_up(settings))
        if handle_sigterm and relay.processor is not None:
            from otel_agent.export import sigterm

            sigterm.handle_sigterm(relay.processor)


def flush(timeout: float = 5.0) -> bool:
    """Wait up to `timeout` seconds for the finished steps. True only if every one was delivered."""
    deadline = time.monotonic() + timeout
    results = [_flush_provider(_recording.joined, timeout)] if _recording and _recording.joined else []
    for exporter in list(AgentSpanExporter.live):
        results.append(exporter.force_flush(max(deadline - time.monotonic(), 0) * 1000))
    return all(results)


def _flush_provider(provider: trace.TracerProvider, timeout: float) -> bool:
    force_flush = getattr(provider, "force_flush", lambda millis: True)
    results: list[object] = []
    # The SDK's batch processor ignores its timeout.
    thread = threading.Thread(target=lambda: results.append(force_flush(int(timeout * 1000))), daemon=True)
    try:
        thread.start()
    except RuntimeError:  # the interpreter is exiting
        thread.run()
    else:
        thread.join(timeout)
    return bool(results) and results[0] is not False


def current_recording(starts_run: bool = False) -> Recording:
    """Sets up the defaults on first use. Never raises."""
    recording = _recording
    if recording is not None and not (starts_run and _outdated(recording)):
        return recording
    with _lock:
        recording = _recording
        if recording is None or _outdated(recording):
            try:
                recording = _set_up(Settings())
            except Exception as fault:
                report_fault("setting up", fault)
                recording = _not_recording(Settings())
            _switch_to(recording)
        return recording


def current_settings() -> Settings:
    """Unlike `current_recording`, this sets nothing up."""
    return _recording.settings if _recording else Settings()


def current_masker() -> Masker:
    return _recording.masker if _recording else masker_for(find_home(), None, content_capture_enabled())


@contextmanager
def sandboxed(home: Path, listener: Callable[[Span], None]) -> Iterator[None]:
    """Record only into `home` and to `listener`, whatever the code inside passes to `configure()`."""
    global _sandbox, _recording
    with _lock:
        outer = _recording, _sandbox, relay.processor, relay.console
        settings = current_settings()
        _recording, _sandbox, relay.processor = None, (home, listener), None
        _switch_to(_set_up(settings))
    try:
        yield
    finally:
        with _lock:
            _switch_to(None)
            _recording, _sandbox, relay.processor, relay.console = outer


def reset() -> None:
    """Shut down and forget the set-up, so that the next step reads the environment again."""
    with _lock:
        _switch_to(None)


def _outdated(recording: Recording) -> bool:
    return recording.placeholder is not None and trace.get_tracer_provider() is not recording.placeholder


def _switch_to(recording: Recording | None) -> None:
    global _recording
    previous, _recording = _recording, recording
    relay.export_to(recording.exporter if recording else None)
    relay.console = recording.console if recording else None
    if previous is not None and previous.exporter is not None:
        previous.exporter.shutdown()


def _not_recording(settings: Settings) -> Recording:
    masker = masker_for(find_home(settings.home), settings.masking, False)
    return Recording(settings, trace.NoOpTracer(), masker, settings.max_value_bytes)


def _set_up(settings: Settings) -> Recording:
    if not recording_enabled():
        return _not_recording(settings)

    found = settings.tracer_provider or trace.get_tracer_provider()
    joined = found if providers.is_the_applications(found) else None
    uninvited = joined is not None and not settings.explicit
    theirs = next((other for other in AgentSpanExporter.live if other not in _our_exporters), None)
    if uninvited and theirs is not None and _sandbox is None:
        exporter, masker = None, theirs.masker
    else:
        # Uninvited, the endpoint in the environment is the application's, which sends every span there.
        exporter = _new_exporter(replace(settings, otlp_endpoint=False) if uninvited else settings)
        masker = exporter.masker

    provider = joined or providers.our_provider(found, settings.service_name, install=settings.explicit)
    relay.join(provider)
    if joined is not None and settings.explicit:
        shield(joined)
    tracer = provider.get_tracer(names.SCOPE)
    replace_stock_ids(provider)
    replace_stock_ids(tracer)

    console = None
    if settings.console:
        from otel_agent.tracing.console import Console

        console = Console(masker)
    # The SDK would cut a longer value in the middle of its JSON.
    max_value_bytes = min(settings.max_value_bytes, SpanLimits().max_span_attribute_length or sys.maxsize)
    placeholder = found if providers.is_absent(found) and not settings.explicit else None
    return Recording(settings, tracer, masker, max_value_bytes, exporter, console, joined, placeholder)


def _new_exporter(settings: Settings) -> AgentSpanExporter:
    if _sandbox is not None:
        settings = replace(settings, home=_sandbox[0], otlp_endpoint=False, journal=True)
    exporter = AgentSpanExporter(
        settings.home,
        settings.otlp_endpoint,
        headers=settings.headers,
        journal=settings.journal,
        masking=settings.masking,
        capture_content=settings.capture_content,
        max_journal_bytes=settings.max_journal_bytes,
    )
    if _sandbox is not None:
        exporter.listeners.append(_sandbox[1])
    _our_exporters.add(exporter)
    return exporter


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
