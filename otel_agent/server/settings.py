"""How a service is set up."""

import os
from pathlib import Path

import msgspec

from otel_agent.faults import UserError

TOKEN_VARIABLE = "OTEL_AGENT_TOKEN"

DEFAULT_PORT = 4319
SHUTDOWN_SECONDS = 30  # for the requests under way


class Settings(msgspec.Struct, frozen=True):
    home: Path
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT  # 0 picks a free one, here and for gRPC
    grpc_port: int | None = None
    store: str | None = None
    retention_seconds: float | None = None
    token: str | None = None
    no_auth: bool = False
    allowed_hosts: tuple[str, ...] = ()
    jaeger_url: str | None = None


def token_from_environment() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise UserError(f"{TOKEN_VARIABLE} travels in a header, so use only printable ASCII in it.")
    return token or None
