"""Runs a script with tracing on and the installed instrumentors switched on, for `otel-agent run`."""

import os
import runpy
import sys
from importlib.metadata import entry_points

from otel_agent.faults import warn_once
from otel_agent.privacy.settings import GENAI_CAPTURE_VARIABLE, content_capture_enabled
from otel_agent.tracing.configuration import configure
from otel_agent.tracing.steering import process_steerers


def instrument_installed() -> None:
    if content_capture_enabled():
        # The official instrumentors record no messages unless asked. We mask what they record.
        os.environ.setdefault(GENAI_CAPTURE_VARIABLE, "SPAN_ONLY")
        os.environ.setdefault("OTEL_SEMCONV_STABILITY_OPT_IN", "gen_ai_latest_experimental")
    disabled = os.environ.get("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", "").replace(" ", "").split(",")
    for group in ("opentelemetry_instrumentor", "openinference_instrumentor"):
        for entry in entry_points(group=group):
            if entry.name in disabled or "*" in disabled:
                continue
            try:
                instrumentor = entry.load()()
                if not instrumentor.is_instrumented_by_opentelemetry:
                    instrumentor.instrument(raise_exception_on_conflict=True)
            except Exception as error:
                # An instrumentor for a library that is not installed is nothing to report.
                if not isinstance(error, ModuleNotFoundError) and 'but found: "None"' not in str(error):
                    warn_once(entry.value, "The %s instrumentor is off: %s", entry.name, error)


def main(options: str, target: str, *arguments: str) -> None:
    configure(console="console" in options)
    instrument_installed()
    if "step" in options:
        from otel_agent.control.stepper import Stepper

        process_steerers.append(Stepper())
    sys.argv = [target, *arguments]
    if "module" in options:
        sys.path.insert(0, os.getcwd())
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        sys.path.insert(0, os.path.dirname(os.path.realpath(target)))
        runpy.run_path(target, run_name="__main__")


if __name__ == "__main__":
    options, *command = sys.argv[1:]
    sys.argv = command[:1]  # the service is named after it
    main(options, *command)
