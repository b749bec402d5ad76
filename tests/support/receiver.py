"""OTLP receivers on loopback whose answers a test decides."""

import gzip
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from otel_agent.spans.otlp_decode import decode_protobuf
from otel_agent.spans.otlp_json import decode_json

_GRPC_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.UNIMPLEMENTED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}


@dataclass
class Request:
    spans: list
    size: int
    headers: dict
    path: str = ""
    time: float = field(default_factory=time.monotonic)

    @property
    def names(self):
        return [span.name for span in self.spans]


@dataclass
class Response:
    """In HTTP's terms; the gRPC receiver gives the matching code."""

    status: int = 200
    message: str = ""
    retry_after: float | str | None = None
    rejected: int = 0
    delay: float = 0
    headers: dict = field(default_factory=dict)
    body: bytes | None = None

    def success(self):
        reply = trace_service_pb2.ExportTraceServiceResponse()
        if self.rejected or self.message:
            reply.partial_success.rejected_spans = self.rejected
            reply.partial_success.error_message = self.message
        return reply


class Receiver:
    """`answer` is a function from a Request to a Response or a status, and may be replaced at any time.

    `spans` holds what was accepted, and `requests` all that came.
    """

    def __init__(self, answer=None, port=0, tls=None):
        self.answer = answer or (lambda request: 200)
        self.port = port
        self.requests = []
        self.spans = []
        self._tls = tls
        self._closed = threading.Event()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def env(self):
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_EXPORTER_OTLP_PROTOCOL": self.protocol}

    @property
    def names(self):
        return [span.name for span in self.spans]

    def respond(self, request):
        self.requests.append(request)
        response = self.answer(request)
        response = Response(response) if isinstance(response, int) else response
        self._closed.wait(response.delay)
        if response.status == 200 and response.body is None:
            self.spans += request.spans[response.rejected :]
        return response


class HttpReceiver(Receiver):
    protocol = "http/protobuf"

    def __enter__(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.receiver = self
        if self._tls:
            self._server.socket = self._tls.server_context().wrap_socket(
                self._server.socket, server_side=True
            )
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def take(self, body, headers, path):
        inflate = {"gzip": gzip.decompress, "deflate": zlib.decompress}.get(
            headers.get("content-encoding"), bytes
        )
        decode = decode_json if headers["content-type"] == "application/json" else decode_protobuf
        return self.respond(Request(decode(inflate(body)).spans, len(body), headers, path))


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """Senders under test are killed, and time out."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        size = int(self.headers["content-length"])
        body = self.rfile.read(size)
        if len(body) < size:
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.receiver.take(body, headers, self.path)
        message = response.success() if response.status == 200 else Status(message=response.message)
        reply = message.SerializeToString() if response.body is None else response.body
        headers = {"Content-Type": "application/x-protobuf", "Content-Length": len(reply), **response.headers}
        if response.retry_after is not None:
            headers["Retry-After"] = response.retry_after
        self.send_response(response.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


class GrpcReceiver(Receiver):
    protocol = "grpc"

    def __enter__(self):
        self._server = grpc.server(ThreadPoolExecutor(8))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self, self._server)
        address = f"127.0.0.1:{self.port}"
        if self._tls:
            self.port = self._server.add_secure_port(address, self._tls.grpc_credentials())
        else:
            self.port = self._server.add_insecure_port(address)
        self._server.start()
        return self

    def __exit__(self, *failure):
        self._closed.set()
        self._server.stop(None).wait()

    def Export(self, message, context):
        body = message.SerializeToString()
        request = Request(decode_protobuf(body).spans, len(body), dict(context.invocation_metadata()))
        response = self.respond(request)
        if response.status == 200:
            return response.success()
        if response.retry_after is not None or response.status == 429:
            retry, status = RetryInfo(), Status()
            retry.retry_delay.FromMilliseconds(int((response.retry_after or 0) * 1000))
            status.details.add().Pack(retry)
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        context.abort(_GRPC_CODES[response.status], response.message)
