"""OTLP over gRPC."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from grpc import StatusCode
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from otel_agent.export.endpoint import Endpoint
from otel_agent.export.forks import forks_postponed
from otel_agent.export.transport import (
    ADDRESS_REMEDY,
    DOWN_REMEDY,
    TIMEOUT_REMEDY,
    TLS_REMEDY,
    TOKEN_REMEDY,
    Answer,
    quoted,
)
from otel_agent.spans.otlp_encode import to_request
from otel_agent.spans.record import Span

_RETRYABLE = (
    StatusCode.CANCELLED,
    StatusCode.DEADLINE_EXCEEDED,
    StatusCode.ABORTED,
    StatusCode.OUT_OF_RANGE,
    StatusCode.UNAVAILABLE,
    StatusCode.DATA_LOSS,
)
_COMPRESSIONS = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}

# Without this, a new channel would share the back-off of the one that it replaces.
_OPTIONS = [("grpc.use_local_subchannel_pool", 1), ("grpc.primary_user_agent", "otel-agent")]


class GrpcTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._channel: grpc.Channel | None = None

    def send(self, spans: Sequence[Span]) -> Answer:
        request = to_request(spans)
        try:
            with forks_postponed():
                self._channel = self._channel or _open_channel(self._endpoint)
        except OSError as error:
            return Answer("misconfigured", f"{error.filename} cannot be read", TLS_REMEDY)
        try:
            response = TraceServiceStub(self._channel).Export(  # type: ignore[no-untyped-call]
                request, timeout=self._endpoint.timeout, metadata=tuple(self._endpoint.headers.items())
            )
        except grpc.RpcError as error:
            return self._refusal(error)
        partial = response.partial_success
        return Answer(
            "accepted", quoted(partial.error_message, self._endpoint), rejected=partial.rejected_spans
        )

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            channel.close()

    def _refusal(self, error: grpc.RpcError) -> Answer:
        code, delay = error.code(), _retry_delay(error)
        detail = f"gRPC {code.name}{quoted(error.details() or '', self._endpoint)}"
        if delay is not None and (code in _RETRYABLE or code is StatusCode.RESOURCE_EXHAUSTED):
            return Answer("busy", detail, retry_after=delay)
        if code in (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED):
            # A channel backs off by itself, for up to two minutes; the next attempt should really connect.
            self.close()
            if code is StatusCode.DEADLINE_EXCEEDED:
                return Answer("timed_out", detail, TIMEOUT_REMEDY)
            return Answer("unreachable", detail, DOWN_REMEDY)
        if code in _RETRYABLE:
            return Answer("busy", detail)
        if code is StatusCode.RESOURCE_EXHAUSTED:
            return Answer("too_large", detail)
        if code is StatusCode.INVALID_ARGUMENT:
            return Answer("invalid", detail)
        if code in (StatusCode.INTERNAL, StatusCode.UNKNOWN):
            return Answer("failed", detail)
        is_denied = code in (StatusCode.UNAUTHENTICATED, StatusCode.PERMISSION_DENIED)
        return Answer("misconfigured", detail, TOKEN_REMEDY if is_denied else ADDRESS_REMEDY)


def _open_channel(endpoint: Endpoint) -> grpc.Channel:
    url = urlsplit(endpoint.url)
    compression = _COMPRESSIONS.get(endpoint.compression)
    if url.scheme == "http":
        return grpc.insecure_channel(url.netloc, _OPTIONS, compression)
    files = (endpoint.certificate, endpoint.client_key, endpoint.client_certificate)
    credentials = grpc.ssl_channel_credentials(*(Path(file).read_bytes() if file else None for file in files))
    return grpc.secure_channel(url.netloc, credentials, _OPTIONS, compression)


def _retry_delay(error: grpc.RpcError) -> float | None:
    trailers: dict[str, bytes] = dict(error.trailing_metadata() or ())  # type: ignore[arg-type]
    with suppress(DecodeError):
        details = Status.FromString(trailers.get("grpc-status-details-bin", b"")).details
        found = [detail.value for detail in details if detail.Is(RetryInfo.DESCRIPTOR)]
        # Python's own exporter looks for it in a trailer of its own, so some receivers put it there.
        if encoded := found[0] if found else trailers.get("google.rpc.retryinfo-bin"):
            return float(RetryInfo.FromString(encoded).retry_delay.ToNanoseconds() / 1e9)
        return 0.0 if found else None
    return None
