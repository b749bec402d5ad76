"""Recording a run that SIGTERM cuts short. Python runs no exit hooks for it."""

import os
import signal
import threading
from types import FrameType

from otel_agent.export.exporter import EXIT_SECONDS
from otel_agent.export.processor import AgentSpanProcessor
from otel_agent.faults import warn_once

_RECORDING_SECONDS = 0.5


def handle_sigterm(processor: AgentSpanProcessor) -> None:
    """Before SIGTERM ends the program, record its open spans as interrupted and deliver them.

    A handler that the program set earlier decides instead whether it ends, so open spans are only
    announced before that is called. Calling this again adds no second handler.
    """
    if threading.current_thread() is not threading.main_thread():
        warn_once("sigterm", "otel-agent does not handle SIGTERM: ask for that on the main thread.")
        return
    earlier = signal.getsignal(signal.SIGTERM)
    if isinstance(earlier, _Handler):
        earlier.processor = processor
    elif earlier is signal.SIG_DFL or callable(earlier):
        signal.signal(signal.SIGTERM, _Handler(processor, earlier))


class _Handler:
    """Works on another thread, because the code that the signal interrupted may hold a lock that it needs.

    If that thread is held up, the handler returns, which lets the lock go.
    """

    def __init__(self, processor: AgentSpanProcessor, earlier: object) -> None:
        self.processor = processor
        self._earlier = earlier

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if callable(self._earlier):
            announcing = threading.Thread(target=self.processor.announce_open_spans, daemon=True)
            announcing.start()
            announcing.join(_RECORDING_SECONDS)
            self._earlier(number, frame)
            return
        signal.signal(number, signal.SIG_DFL)
        recorded = threading.Event()
        ending = threading.Thread(target=self._end, args=(number, recorded), daemon=False)
        ending.start()
        if recorded.wait(_RECORDING_SECONDS):
            ending.join(EXIT_SECONDS + _RECORDING_SECONDS)

    def _end(self, number: int, recorded: threading.Event) -> None:
        try:
            self.processor.interrupt_open_spans()
            recorded.set()
            self.processor.shutdown()
        finally:
            os.kill(os.getpid(), number)
            # Process 1, as in a container, is not ended by a signal it does not handle.
            os._exit(128 + number)
