"""The OpenAPI description, derived from the structs that the routes really answer with."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from otel_agent.server.parameters import Parameter
from otel_agent.server.protocol import JSON, PROTOBUF, ExportProblem, ExportResult, Problem
from otel_agent.server.settings import TOKEN_VARIABLE

Schema = dict[str, Any]

_REFUSALS = {
    "400": "A parameter or the body is not valid. The message names it.",
    "401": "The token is missing or wrong.",
    "403": "The Host or Origin is not allowed.",
    "404": "No run or step has that id.",
    "413": "The body is too large.",
    "415": "The Content-Type or Content-Encoding is not supported.",
    "503": "The service is busy or its store is down. Try again after `Retry-After` seconds.",
}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_EXPORT_REQUEST = {
    "type": "object",
    "description": "An `ExportTraceServiceRequest`, as the OTLP specification defines it.",
    "properties": {"resourceSpans": {"type": ["array", "null"], "items": {"type": "object"}}},
}

_components: dict[str, Schema] = {}


@cache
def _json(annotation: Any) -> Schema:
    (schema,), components = msgspec.json.schema_components(
        [annotation], ref_template="#/components/schemas/{name}"
    )
    _components.update(components)
    return {JSON: {"schema": schema}}


def _refusals(content: Schema, *statuses: str) -> Schema:
    return {status: {"description": _REFUSALS[status], "content": content} for status in statuses}


def operation(
    answer: Any,
    query: Mapping[str, Parameter] | None = None,
    path: Mapping[str, Parameter] | None = None,
    body: Any = None,
    status: int = 200,
) -> Schema:
    """A route's `openapi_extra`."""
    parameters = [
        {
            "name": name,
            "in": place,
            "required": place == "path",
            "description": known.description,
            "schema": known.schema,
        }
        for place, group in (("path", path), ("query", query))
        for name, known in (group or {}).items()
    ]
    refused = ["400", "401", "403", *["404"] * bool(path), *["413"] * bool(body), "503"]
    described = {
        "parameters": parameters,
        "responses": {str(status): {"content": _json(answer)}} | _refusals(_json(Problem), *refused),
    }
    return described | ({"requestBody": {"required": True, "content": _json(body)}} if body else {})


def export_operation() -> Schema:
    refused = _refusals(_json(ExportProblem) | {PROTOBUF: _BINARY}, "400", "401", "403", "413", "415", "503")
    return {
        "requestBody": {"required": True, "content": {JSON: {"schema": _EXPORT_REQUEST}, PROTOBUF: _BINARY}},
        "responses": {"200": {"content": _json(ExportResult) | {PROTOBUF: _BINARY}}} | refused,
    }


def describe(app: FastAPI) -> Schema:
    description = get_openapi(
        title="otel-agent",
        version=version("otel-agent"),
        summary="Takes OTLP traces of LLM agents, and answers questions about their runs.",
        routes=app.routes,
    )
    token = {"type": "http", "scheme": "bearer", "description": f"Needed when {TOKEN_VARIABLE} is set."}
    description["components"] = {"schemas": _components, "securitySchemes": {"token": token}}
    description["security"] = [{"token": []}, {}]
    return description
