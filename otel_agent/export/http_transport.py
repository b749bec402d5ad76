"""OTLP over HTTP."""

import encodings.idna  # noqa: F401  (else the first connection imports it, while a fork may happen)
import gzip
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import msgspec
import urllib3
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from urllib3 import exceptions

from otel_agent.export.endpoint import Endpoint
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
from otel_agent.spans.otlp_json_encode import encode_json
from otel_agent.spans.record import Span

_LARGEST_REPLY = 4 << 20
_RETRYABLE = (408, 429, 502, 503, 504)


class _PartialSuccess(msgspec.Struct, rename="camel"):
    rejected_spans: int = 0
    error_message: str = ""


class _JsonReply(msgspec.Struct, rename="camel"):
    partial_success: _PartialSuccess | None = None
    message: str = ""


class HttpTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._is_json = endpoint.protocol == "http/json"
        self._headers = {
            "user-agent": "otel-agent",
            **endpoint.headers,
            "content-type": "application/json" if self._is_json else "application/x-protobuf",
        }
        if endpoint.compression != "none":
            self._headers["content-encoding"] = endpoint.compression
        self._pool: urllib3.PoolManager | None = None

    def send(self, spans: Sequence[Span]) -> Answer:
        body = encode_json(list(spans)) if self._is_json else to_request(spans).SerializeToString()
        if self._endpoint.compression != "none":
            body = (gzip if self._endpoint.compression == "gzip" else zlib).compress(body, 1)
        try:
            self._pool = self._pool or _open_pool(self._endpoint)
            response = self._pool.request(
                "POST",
                self._endpoint.url,
                body=body,
                headers=self._headers,
                timeout=urllib3.Timeout(total=self._endpoint.timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            reply = response.read(_LARGEST_REPLY)
            if not response.closed:
                response.close()
            response.release_conn()
        except (exceptions.HTTPError, OSError) as error:
            return self._failure(error)
        return self._answer(response, reply)

    def close(self) -> None:
        if self._pool:
            self._pool.clear()

    def _failure(self, error: Exception) -> Answer:
        if isinstance(error, exceptions.SSLError):
            return Answer("misconfigured", f"TLS failed{quoted(str(error), self._endpoint)}", TLS_REMEDY)
        if isinstance(error, exceptions.ProxyError | exceptions.LocationValueError):
            return Answer("unreachable", "the proxy cannot be used", "Check HTTPS_PROXY and NO_PROXY.")
        if isinstance(error, exceptions.NameResolutionError):
            return Answer("unreachable", "its host name is not known", DOWN_REMEDY)
        if isinstance(error, exceptions.NewConnectionError):
            return Answer("unreachable", "it takes no connections", DOWN_REMEDY)
        if isinstance(error, exceptions.TimeoutError):
            return Answer("timed_out", f"no answer within {self._endpoint.timeout:g} s", TIMEOUT_REMEDY)
        return Answer("busy", "the connection broke", ADDRESS_REMEDY)

    def _answer(self, response: urllib3.BaseHTTPResponse, reply: bytes) -> Answer:
        status = response.status
        content_type = response.headers.get("content-type", "").lower()
        if 200 <= status < 300:
            # Such as Jaeger's UI port, or a sign-in page, which say 200 to anything.
            if reply.lstrip().startswith(b"<"):
                return Answer("misconfigured", "it answers with a web page", ADDRESS_REMEDY)
            rejected, message = _partial_success(reply, content_type)
            return Answer("accepted", quoted(message, self._endpoint), rejected=rejected)
        detail = f"HTTP {status}{quoted(_error_message(reply, content_type), self._endpoint)}"
        if status in _RETRYABLE:
            return Answer("busy", detail, retry_after=_seconds(response.headers.get("retry-after", "")))
        if status == 413:
            return Answer("too_large", detail)
        if status in (400, 422):
            return Answer("invalid", detail)
        if status == 500:
            return Answer("failed", detail)
        if 300 <= status < 400:
            return Answer("misconfigured", f"HTTP {status}, a redirect", "Use the address that it leads to.")
        return Answer("misconfigured", detail, TOKEN_REMEDY if status in (401, 403) else ADDRESS_REMEDY)


def _open_pool(endpoint: Endpoint) -> urllib3.PoolManager:
    url = urlsplit(endpoint.url)
    tls: dict[str, Any] = {}
    if url.scheme == "https":
        tls = {
            "ca_certs": endpoint.certificate,
            "cert_file": endpoint.client_certificate,
            "key_file": endpoint.client_key,
        }
    is_local = url.hostname in ("localhost", "127.0.0.1", "::1")
    proxy = None if is_local or proxy_bypass(url.netloc) else getproxies().get(url.scheme)
    if not proxy:
        return urllib3.PoolManager(**tls)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    credentials = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=unquote(credentials) if credentials else None)
    return urllib3.ProxyManager(proxy, proxy_headers=headers, **tls)


def _partial_success(reply: bytes, content_type: str) -> tuple[int, str]:
    with suppress(DecodeError, msgspec.DecodeError):
        if "json" in content_type:
            partial = msgspec.json.decode(reply, type=_JsonReply, strict=False).partial_success
            return (partial.rejected_spans, partial.error_message) if partial else (0, "")
        message = ExportTraceServiceResponse.FromString(reply).partial_success
        return message.rejected_spans, message.error_message
    return 0, ""


def _error_message(reply: bytes, content_type: str) -> str:
    with suppress(DecodeError, msgspec.DecodeError):
        if "json" in content_type:
            return msgspec.json.decode(reply, type=_JsonReply).message
        if "protobuf" in content_type:
            return str(Status.FromString(reply).message)
    return reply[:1000].decode(errors="replace") if "text/plain" in content_type else ""


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0.0
