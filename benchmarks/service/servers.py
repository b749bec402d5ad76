"""The servers that are measured, each in a process of its own on loopback."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import httpx
import psutil

from benchmarks.harness import check, child_environment
from benchmarks.peers import MLFLOW
from benchmarks.service.traffic import Load, Totals
from tests.support import jaeger
from tests.support.programs import FAULT_NOTICE, free_port

MEGABYTE = 10**6
_START_SECONDS = 180
_OUR_PROGRAM = (sys.executable, "-m", "otel_agent")


class Server(ABC):
    """Runs for the length of a `with` block, on an empty folder that is removed afterwards."""

    name: str
    health_path: str
    headers: dict[str, str] = {}  # noqa: RUF012

    def __init__(self, scratch: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.intake_url = f"{self.url}/v1/traces"
        self.environment = child_environment()
        self._log = self.folder.with_suffix(".log")

    @abstractmethod
    def command(self) -> list[object]: ...

    @abstractmethod
    def totals(self) -> Totals:
        """Those that it can report, asked for as its users would."""

    def __enter__(self) -> Self:
        self.start()
        return self

    def start(self) -> None:
        command = list(map(str, self.command()))
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=300, trust_env=False)
        began = time.perf_counter()
        with self._log.open("ab") as log:
            self._process = psutil.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=subprocess.STDOUT
            )
        try:
            while not self._is_ready():
                waiting = self._process.poll() is None and time.perf_counter() < began + _START_SECONDS
                check(waiting, f"{self.name} did not start:\n{self._log.read_text()[-4000:]}")
                time.sleep(0.01)
        except BaseException:
            self.stop()
            raise
        self.start_seconds = time.perf_counter() - began

    def __exit__(self, *failure: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)
        log = self._log.read_text()
        check(FAULT_NOTICE not in log, log[-4000:])

    def stop(self) -> None:
        self.http.close()
        if self._process.poll() is None:
            family = self._family()
            self._process.terminate()
            for process in psutil.wait_procs(family, timeout=60)[1]:
                process.kill()

    def get(self, path: str, **parameters: Any) -> httpx.Response:
        return _successful(self.http.get(path, params=parameters or None))

    def post(self, body: bytes, content_type: str = "application/x-protobuf") -> None:
        _successful(self.http.post(self.intake_url, content=body, headers={"Content-Type": content_type}))

    def expect(self, totals: Totals) -> None:
        for name, found in self.totals().items():
            check(found == totals[name], f"{self.name} reports {found:,} {name}, not {totals[name]:,}.")

    def ingest_rate(self, load: Load) -> float:
        """Spans a second, from the first request until a query has counted them all."""
        seconds = timed(lambda: (send(self.post, load.bodies), self.expect(load.totals)))
        return load.totals["spans"] / seconds

    def memory(self) -> float:
        return sum(process.memory_info().rss for process in self._family()) / MEGABYTE

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._family())

    def _family(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def _is_ready(self) -> bool:
        try:
            return self.http.get(self.health_path).is_success
        except httpx.TransportError:
            return False


class Ours(Server):
    name = "otel-agent"
    health_path = "/api/runs?limit=1"

    def __init__(self, scratch: Path, *options: object) -> None:
        super().__init__(scratch)
        self._options = options
        self.environment["OTEL_AGENT_HOME"] = str(self.folder)

    def command(self) -> list[object]:
        return [*_OUR_PROGRAM, "serve", "--port", self.port, *self._options]

    def run_command(self, *words: object) -> None:
        command = [*_OUR_PROGRAM, *map(str, words)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=600)
        check(done.returncode == 0 and FAULT_NOTICE not in done.stderr, f"{words} failed:\n{done.stderr}")

    def totals(self) -> Totals:
        stats = self.get("/stats").json()
        return Counter(
            spans=stats["spans"],
            runs=stats["runs"]["ok"],
            tokens=stats["usage"]["input_tokens"] + stats["usage"]["output_tokens"],
            nanodollars=round(stats["usage"]["cost_usd"] * 1e9),
            tool_errors=sum(tool["errors"] for tool in stats["tools"]),
        )


class MLflow(Server):
    name = "MLflow"
    health_path = "/health"
    headers = {"x-mlflow-experiment-id": "0"}  # noqa: RUF012

    _TRACES, _SPANS = 1, 2
    _COUNT, _SUM, _MEAN = 1, 2, 3

    def command(self) -> list[object]:
        self.environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
        return [
            *(MLFLOW.program("mlflow"), "server", "--host", "127.0.0.1", "--port", self.port, "--workers", 1),
            *("--backend-store-uri", f"sqlite:///{self.folder}/mlflow.db"),
            *("--artifacts-destination", self.folder / "artifacts"),
        ]

    def totals(self) -> Totals:
        """The four queries that come nearest to /stats."""
        self._metric(self._SPANS, "latency", self._MEAN, "span_name")
        self._metric(self._SPANS, "total_cost", self._SUM, "span_model_name")
        return Counter(
            spans=self._metric(self._SPANS, "span_count", self._COUNT, "span_name", "span_status"),
            tokens=self._metric(self._TRACES, "total_tokens", self._SUM),
        )

    def _metric(self, view: int, name: str, aggregation: int, *dimensions: str) -> int:
        query = {
            "experiment_ids": ["0"],
            "view_type": view,
            "metric_name": name,
            "aggregations": [{"aggregation_type": aggregation}],
            "dimensions": dimensions,
        }
        answer = _successful(self.http.post("/api/3.0/mlflow/traces/metrics", json=query)).json()
        return round(sum(sum(point["values"].values()) for point in answer.get("data_points", [])))


class Jaeger(Server):
    name = "Jaeger"
    health_path = "/api/services"

    def command(self) -> list[object]:
        check(jaeger.BINARY.exists(), "Jaeger is not installed. Run `make tools`, or pass --no-peers.")
        self._intake_port = free_port()
        self.intake_url = f"http://127.0.0.1:{self._intake_port}/v1/traces"
        ports = {"INTAKE_PORT": self._intake_port, "QUERY_PORT": self.port, "QUERY_GRPC_PORT": free_port()}
        self.environment |= {name: str(port) for name, port in ports.items()}
        return [jaeger.BINARY, "--config", Path(__file__).with_name("jaeger.yaml")]

    def ingest_rate(self, load: Load) -> float:
        """It has no totals. Reading every run back is slow, so that check is left out of its time."""
        self._runs = load.runs
        seconds = timed(lambda: send(self.post, load.bodies))
        self.expect(load.totals)
        return load.totals["spans"] / seconds

    def totals(self) -> Totals:
        traces = (self.get(f"/api/traces/{run}").json()["data"][0] for run in self._runs)
        return Counter(spans=sum(len(trace["spans"]) for trace in traces))

    def _is_ready(self) -> bool:
        with suppress(httpx.TransportError):
            self.http.get(self.intake_url)
            return super()._is_ready()
        return False


def send(post: Callable[[bytes], object], bodies: Iterable[bytes], clients: int = 1) -> None:
    """Each client waits for its answer before it posts again. The next body is made meanwhile."""
    with ThreadPoolExecutor(clients) as pool:
        posted: deque[Future[object]] = deque()
        for body in bodies:
            posted.append(pool.submit(post, body))
            if len(posted) > clients:
                posted.popleft().result()
        for answer in posted:
            answer.result()


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def milliseconds(work: Callable[[], object], times: int = 5) -> float:
    return statistics.median(timed(work) for _ in range(times)) * 1000


def bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # a running store replaces its files
            total += path.stat().st_size if path.is_file() and not path.is_symlink() else 0
    return total


def _successful(response: httpx.Response) -> httpx.Response:
    check(response.is_success, f"{response.url} answered {response.status_code}: {response.text[:500]}")
    return response
