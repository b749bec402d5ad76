"""OTLP/HTTP."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request, Response
from google.protobuf.json_format import MessageToJson

from otel_agent.server.bodies import read_body
from otel_agent.server.errors import Refusal, media_type
from otel_agent.server.intake import ENCODINGS, Intake
from otel_agent.server.openapi import export_operation
from otel_agent.server.protocol import JSON, MAX_BODY_BYTES, PROTOBUF, TRACES_PATH
from otel_agent.spans.otlp_decode import decode_protobuf
from otel_agent.spans.otlp_json import decode_json

_DECODERS = {PROTOBUF: decode_protobuf, JSON: decode_json}


def intake_routes(intake: Intake) -> APIRouter:
    router = APIRouter(tags=["intake"])
    # Threads of its own, so that slow queries cannot use them all up.
    workers = ThreadPoolExecutor(32, thread_name_prefix="otel-agent-intake")

    @router.post(TRACES_PATH, openapi_extra=export_operation())
    # Stock exporters take a redirect for success, and would lose their spans without a word.
    @router.post(TRACES_PATH + "/", include_in_schema=False)
    @router.post("/api/public/otel" + TRACES_PATH + "/", include_in_schema=False)
    @router.post("/api/public/otel" + TRACES_PATH, include_in_schema=False)  # where Langfuse's SDKs post
    async def export_traces(request: Request) -> Response:
        """Take an OTLP export request. 200 means that its valid spans are committed."""
        kind = media_type(request)
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        if kind not in _DECODERS:
            raise Refusal(415, f"The Content-Type must be {PROTOBUF} or {JSON}.")
        if encoding not in ENCODINGS:
            raise Refusal(415, f"The Content-Encoding must be one of {', '.join(ENCODINGS)}.")
        with intake.share() as share:
            body = await read_body(request, MAX_BODY_BYTES, share.take)
            job = workers.submit(intake.accept, body, _DECODERS[kind], share, encoding)
            result = await asyncio.wrap_future(job)
        reply = result.SerializeToString() if kind == PROTOBUF else MessageToJson(result, indent=None)
        return Response(reply, media_type=kind)

    @router.post("/", include_in_schema=False)
    @router.post("/v1/{other:path}", include_in_schema=False)
    async def refuse_other_exports() -> None:
        raise Refusal(404, f"This service takes traces only, at {TRACES_PATH}. Check the sender's endpoint.")

    return router
