"""Reading a request's body within limits of size and time, and writing an answer."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from otel_agent.server.errors import RETRY_LATER, Refusal, too_large
from otel_agent.server.parameters import parse_parameters
from otel_agent.server.protocol import JSON

Shape = TypeVar("Shape")

MAX_JSON_BYTES = 2**20
UPLOAD_SECONDS = 120


async def read_body(request: Request, limit: int, on_chunk: Callable[[int], None] | None = None) -> bytes:
    """The body, chunked or not. `on_chunk` is told each piece's size, and may raise Refusal."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit)
    chunks, size = [], 0
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                size += len(chunk)
                if size > limit:
                    raise too_large(limit)
                if on_chunk:
                    on_chunk(len(chunk))
                chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        # Not 408, which OTLP senders take as final.
        raise Refusal(503, "The body did not arrive in time. Send it again.", RETRY_LATER) from None
    return b"".join(chunks)


async def read_json(request: Request, shape: type[Shape]) -> Shape:
    """The body of a call that takes no query parameters."""
    parse_parameters(request.query_params.multi_items(), {})
    try:
        return msgspec.json.decode(await read_body(request, MAX_JSON_BYTES), type=shape)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The body is not the JSON object that this call takes: {error}"[:300]) from None


def json_response(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, media_type=JSON)
