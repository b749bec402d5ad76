"""What the HTTP and gRPC transports have in common."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from otel_agent.analysis.wording import safe_line
from otel_agent.export.endpoint import Endpoint
from otel_agent.export.forks import forks_postponed
from otel_agent.spans.record import Span

Verdict = Literal[
    "accepted",
    "busy",  # it answered that we should try again
    "unreachable",
    "timed_out",
    "misconfigured",  # a wrong address, token or certificate; no fault of the spans
    "too_large",
    "invalid",  # it holds something in the request to be bad
    "failed",  # an error that may be the spans' fault, or the receiver's
]

ADDRESS_REMEDY = "Check that the address is that of an OTLP receiver, and that the protocol matches its port."
TOKEN_REMEDY = "Check the credentials in OTEL_EXPORTER_OTLP_HEADERS, such as authorization=Bearer%20TOKEN."
TLS_REMEDY = "Check http:// against https://, and the files in OTEL_EXPORTER_OTLP_CERTIFICATE and _CLIENT_*."
DOWN_REMEDY = "Start the receiver, or check its address."
TIMEOUT_REMEDY = "Check the receiver, or raise OTEL_EXPORTER_OTLP_TIMEOUT."
RECEIVER_REMEDY = "See the receiver's log."


class Answer(NamedTuple):
    verdict: Verdict
    detail: str = ""  # never holds credentials
    remedy: str = RECEIVER_REMEDY
    retry_after: float = 0.0
    rejected: int = 0  # of an accepted request


class Transport(Protocol):
    def send(self, spans: Sequence[Span]) -> Answer:
        """One attempt. A network failure is an answer too."""

    def close(self) -> None: ...


def open_transport(endpoint: Endpoint) -> Transport:
    with forks_postponed():
        if endpoint.protocol == "grpc":
            from otel_agent.export.grpc_transport import GrpcTransport

            return GrpcTransport(endpoint)
        from otel_agent.export.http_transport import HttpTransport

        return HttpTransport(endpoint)


def quoted(message: str, endpoint: Endpoint) -> str:
    """A receiver's words, fit for a log line. Some repeat the credentials that they were given."""
    query = endpoint.url.partition("?")[2]
    secrets = [*endpoint.headers.values(), *(pair.partition("=")[2] for pair in query.split("&"))]
    for word in " ".join(secrets).split():
        if len(word) >= 8:
            message = message.replace(word, "[hidden]")
    return f": {safe_line(message, 200).rstrip('.')}" if message.strip() else ""
