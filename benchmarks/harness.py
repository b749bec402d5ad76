"""What every benchmark shares: its sizes, its rounds, and the processes that it starts."""

import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).parents[1]

Figures = Mapping[str, float]

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "TRACELOOP_TELEMETRY": "false",
    "TRACELOOP_METRICS_ENABLED": "false",
}
# Settings that would send spans elsewhere, change a default, or have each start compile its source.
_NOT_INHERITED = ("OTEL_", "TRACELOOP_", "MLFLOW_", "PYTHONDONTWRITEBYTECODE")


class WrongResult(Exception):
    """A contender failed, lost spans or miscounted, so its time means nothing."""


@dataclass(frozen=True)
class Plan:
    scratch: Path  # removed when the part is done
    quick: bool = False
    peers: bool = True
    chosen_rounds: int | None = None
    seed: int = 1
    only: str = ""
    load_minutes: float = 30

    def size(self, usual: T, quick: T) -> T:
        return quick if self.quick else usual

    def rounds(self, usual: int) -> int:
        return self.chosen_rounds or self.size(usual, 1)

    def wants(self, row: str) -> bool:
        return self.only.lower() in row.lower()


def interleaved(
    contenders: Mapping[str, Callable[[], Figures]], rounds: int, *, warm_up: bool = True
) -> dict[str, dict[str, float]]:
    """The median of each contender's figures. They take turns, so a machine's drift reaches all alike.

    The warm-up round is not counted. It fills the disk cache and compiles the modules to bytecode.
    """
    samples: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in contenders}
    order = list(contenders)
    for number in range(-warm_up, rounds):
        for name in order:
            figures = contenders[name]()
            if number >= 0:
                for figure, value in figures.items():
                    samples[name][figure].append(value)
        order.append(order.pop(0))
    return {
        name: {figure: statistics.median(values) for figure, values in figures.items()}
        for name, figures in samples.items()
    }


def check(condition: object, problem: str) -> None:
    if not condition:
        raise WrongResult(problem)


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def child_environment(**extra: str) -> dict[str, str]:
    """For every process that is measured: telemetry off, defaults on, and this checkout importable."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    return inherited | _NO_TELEMETRY | {"PYTHONPATH": str(ROOT), "NO_PROXY": "127.0.0.1,localhost"} | extra


def run_module(module: str, *arguments: object, python: Path | str = sys.executable, cwd: Path) -> Any:
    """Run a module in a process of its own, and return the JSON that it prints on its last line."""
    command = [str(python), "-m", module, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=child_environment(), capture_output=True, encoding="utf-8", timeout=1800
    )
    check(done.returncode == 0, f"{' '.join(command)} failed:\n{done.stderr[-4000:]}")
    check("otel-agent failed while" not in done.stderr, done.stderr[-4000:])
    return json.loads(done.stdout.splitlines()[-1])
