"""An OTLP/HTTP receiver on loopback. It only keeps the bodies, and reads them once the clock has stopped."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks.harness import check
from otel_agent.spans.otlp_decode import decode_protobuf


class Sink(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies: list[bytes] = []

    def expect(self, sender: str, spans: int, characters: int = 0) -> None:
        """Check what has arrived since the last check: the spans, and at least this much text in them."""
        bodies, self.bodies = self.bodies, []
        sizes = {
            (span.trace_id, span.span_id): sum(
                len(text) for text in span.attributes.values() if type(text) is str
            )
            for body in bodies
            for span in decode_protobuf(body).spans
        }
        check(len(sizes) == spans, f"{sender} delivered {len(sizes)} spans instead of {spans}.")
        check(sum(sizes.values()) >= characters, f"{sender} delivered its spans without their whole values.")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Sink

    def do_POST(self) -> None:
        self.server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-type", "application/x-protobuf")
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def running_sink() -> Iterator[Sink]:
    with Sink() as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        try:
            yield sink
        finally:
            sink.shutdown()
