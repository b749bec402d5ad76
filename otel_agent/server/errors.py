"""How the service says no: OTLP's `Status` to senders, and a small JSON object to everyone else."""

import msgspec
from google.rpc import code_pb2, status_pb2
from starlette.requests import Request
from starlette.responses import Response

from otel_agent.faults import UserError
from otel_agent.server.parameters import BadParameter
from otel_agent.server.protocol import JSON, PROTOBUF, TRACES_PATH, Problem
from otel_agent.spans.otlp_rules import TooManySpans
from otel_agent.store.views import NotFound, StoreUnavailable

RETRY_LATER = {"Retry-After": "1"}

_RPC_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}


class Refusal(Exception):
    def __init__(
        self, status: int, message: str, headers: dict[str, str] | None = None, parameter: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers
        self.parameter = parameter

    @property
    def rpc_code(self) -> int:
        code: int = _RPC_CODES.get(self.status, code_pb2.INVALID_ARGUMENT)
        return code


def too_large(limit: int) -> Refusal:
    return Refusal(413, f"The body is over {limit // 2**20} MiB, once decompressed. Send less at a time.")


def refusal_for(error: UserError) -> Refusal:
    match error:
        case StoreUnavailable():
            return Refusal(503, str(error), RETRY_LATER)
        case TooManySpans():
            return Refusal(413, str(error))
        case NotFound():
            return Refusal(404, str(error))
        case BadParameter():
            return Refusal(400, str(error), parameter=error.name)
    return Refusal(400, str(error))


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def refusal_response(request: Request, refusal: Refusal) -> Response:
    kind, message = JSON, str(refusal)
    if not request.scope["path"].rstrip("/").endswith(TRACES_PATH) and media_type(request) != PROTOBUF:
        body = msgspec.json.encode(Problem(message, refusal.parameter))
    elif media_type(request) == PROTOBUF:
        kind, body = PROTOBUF, status_pb2.Status(code=refusal.rpc_code, message=message).SerializeToString()
    else:
        body = msgspec.json.encode({"code": refusal.rpc_code, "message": message})
    return Response(body, refusal.status, refusal.headers, kind)
