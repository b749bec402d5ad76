"""A real Jaeger on loopback, with the very configuration that docker-compose.yml mounts."""

import subprocess

import httpx

from otel_agent.spans.otlp_json import decode_json
from tests.support.missing import skip_for_missing
from tests.support.programs import ROOT, TOOLS, eventually, free_port

VERSION = "2.12.0"
BINARY = TOOLS / f"jaeger-{VERSION}"
CONFIGURATION = ROOT / "collector" / "jaeger.yaml"

_LISTENERS = ("OTLP_HTTP", "OTLP_GRPC", "QUERY_HTTP", "QUERY_GRPC", "HEALTH")


def need_jaeger():
    if not BINARY.exists():
        skip_for_missing("Jaeger is not installed; `make tools` builds it")


class Jaeger:
    """`with Jaeger(folder, service_url) as jaeger:` has `.endpoint`, `.grpc_endpoint` and `.query_url`.

    It accepts spans only while an OTLP receiver answers at `service_url`. Entering it again restarts it.
    """

    def __init__(self, folder, service_url, token=None):
        need_jaeger()
        folder.mkdir(exist_ok=True)
        self._log_path = folder / "log"
        ports = set()
        while len(ports) < len(_LISTENERS):
            ports.add(free_port())
        addresses = {name: f"127.0.0.1:{ports.pop()}" for name in _LISTENERS}
        self.endpoint, self.grpc_endpoint, self.query_url, _, self._health_url = (
            f"http://{address}" for address in addresses.values()
        )
        self._env = {f"JAEGER_{name}_ADDRESS": address for name, address in addresses.items()}
        self._env |= {"JAEGER_DATA": str(folder), "OTEL_AGENT_SERVICE_URL": service_url}
        if token:
            self._env["OTEL_AGENT_TOKEN"] = token

    def __enter__(self):
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [BINARY, "--config", CONFIGURATION], env=self._env, stdout=log, stderr=log
            )
        self._http = httpx.Client(timeout=60, trust_env=False)
        try:
            eventually(self._is_ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *failure):
        self._http.close()
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    @property
    def log(self):
        return self._log_path.read_text(encoding="utf-8", errors="replace")

    def services(self):
        return self._http.get(f"{self.query_url}/api/v3/services").json().get("services", [])

    def trace(self, trace_id):
        """The spans that its query API returns, as records."""
        response = self._http.get(f"{self.query_url}/api/v3/traces/{trace_id}")
        if response.status_code == 404:
            return []
        assert response.status_code == 200, response.text
        return decode_json(response.json()["result"]).spans

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            return self._http.get(f"{self._health_url}/status").status_code == 200 and "is ready" in self.log
        except httpx.TransportError:
            return False
