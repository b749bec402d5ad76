"""A real `otel-agent serve`, in a process of its own, on loopback."""

import os
import re
import subprocess
import sys
import tempfile

import httpx

from otel_agent.spans.otlp_json_encode import encode_json
from tests.support import corpus
from tests.support.programs import FAULT_NOTICE, eventually

JSON = "application/json"
PROTOBUF = "application/x-protobuf"


class RunningService:
    """`with RunningService(home, "--grpc-port", 0, token="...") as service:`

    It has `.url`, `.port`, `.grpc_address` and `.http`, an httpx client that carries the token. A fault
    in its log fails the test, unless `expect_faults` is set.
    """

    def __init__(self, home, *arguments, token=None, env=None, expect_faults=False):
        self.home = home
        self.token = token
        self._arguments = [str(word) for word in ("--home", home, "--port", 0, *arguments)]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
        self._env = inherited | ({"OTEL_AGENT_TOKEN": token} if token else {}) | (env or {})
        self._expect_faults = expect_faults

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._log_path = os.path.join(self._folder.name, "log")
        with open(self._log_path, "wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "otel_agent", "serve", *self._arguments],
                stdout=log,
                stderr=log,
                env=self._env,
            )
        try:
            eventually(lambda: "/stats" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.kill()
            raise
        self.url = re.search(r" at (http://\S+)", self.log)[1]
        self.port = int(self.url.rpartition(":")[2])
        self.grpc_address = (found := re.search(r"gRPC +(\S+)", self.log)) and found[1]
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        return self

    def __exit__(self, *failure):
        self.http.close()
        self.stop()
        log = self.log
        self._folder.cleanup()
        assert self._expect_faults or (FAULT_NOTICE not in log and "Traceback" not in log), log

    @property
    def log(self):
        with open(self._log_path, encoding="utf-8", errors="replace") as log:
            return log.read()

    def stop(self):
        """Stop it gracefully, and return its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def get(self, path, **parameters):
        """The JSON of an answer that must be a 200."""
        response = self.http.get(path, params=parameters or None)
        assert response.status_code == 200, response.text
        return response.json()

    def stats(self, **parameters):
        return self.get("/stats", **parameters)

    def export(self, body, content_type=PROTOBUF, headers=None):
        """Post an OTLP request, and return the response, whatever it is."""
        headers = {"Content-Type": content_type, **(headers or {})}
        return self.http.post("/v1/traces", content=body, headers=headers)

    def send(self, spans):
        """Store records."""
        response = self.export(encode_json(spans, keep_open=True), JSON)
        assert (response.status_code, response.json()) == (200, {}), response.text

    def send_corpus(self, folder):
        for body, content_type in corpus.bodies(folder):
            assert self.export(body, content_type).status_code == 200
