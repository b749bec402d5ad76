"""Where spans are sent and how, from arguments and the standard `OTEL_EXPORTER_OTLP_*` variables."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

import msgspec

from otel_agent.export.limits import sent_value_bytes
from otel_agent.export.series import state_folder
from otel_agent.faults import UserError

PROTOCOLS = ("http/protobuf", "http/json", "grpc")
COMPRESSIONS = ("none", "gzip", "deflate")

_PATH = "/v1/traces"
_GRPC_PORT = 4317
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")


class Endpoint(msgspec.Struct, frozen=True):
    url: str  # without a user name or password
    protocol: str
    headers: dict[str, str]
    compression: str
    timeout: float
    certificate: str | None
    client_certificate: str | None
    client_key: str | None
    max_value_bytes: int

    @property
    def shown(self) -> str:
        """The URL without its query, which may hold a key."""
        return self.url.partition("?")[0]

    @property
    def destination(self) -> str:
        """Names the journal series that are meant for this endpoint."""
        return sha256(self.url.encode()).hexdigest()[:12]

    def __repr__(self) -> str:
        return f"Endpoint({self.shown})"


class RecordedEndpoint(msgspec.Struct):
    url: str
    protocol: str


def remember_endpoint(home: Path, endpoint: Endpoint) -> None:
    """Note what a destination stands for, without credentials, for `send` and `doctor`."""
    if recorded_endpoint(home, endpoint.destination) is None:
        with suppress(OSError):
            note = msgspec.json.encode(RecordedEndpoint(endpoint.shown, endpoint.protocol))
            (state_folder(home) / f"{endpoint.destination}.json").write_bytes(note)


def recorded_endpoint(home: Path, destination: str) -> RecordedEndpoint | None:
    try:
        note = (state_folder(home) / f"{destination}.json").read_bytes()
        return msgspec.json.decode(note, type=RecordedEndpoint)
    except (OSError, msgspec.DecodeError):
        return None


def find_endpoint(
    url: str | None = None, headers: Mapping[str, str] | None = None, protocol: str | None = None
) -> Endpoint | None:
    """None if no endpoint is set. Raises UserError for a setting that cannot work."""
    if url:
        return endpoint_at(url, headers, protocol)
    if exact := os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "").strip():
        return endpoint_at(exact, headers, protocol, exact=True)
    base = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT", "").strip()
    return endpoint_at(base, headers, protocol) if base else None


def endpoint_at(
    url: str, headers: Mapping[str, str] | None = None, protocol: str | None = None, *, exact: bool = False
) -> Endpoint:
    """Unless it is `exact`, an HTTP address gets `/v1/traces` where it lacks it."""
    url = url.strip()
    parts = _split(url if "://" in url else f"//{url}")
    protocol = protocol or _choice("PROTOCOL", PROTOCOLS)
    protocol = protocol or ("grpc" if parts.port == _GRPC_PORT else "http/protobuf")
    scheme, path, query = parts.scheme, parts.path, parts.query
    if protocol == "grpc":
        scheme = scheme or ("http" if _setting("INSECURE").lower() == "true" else "https")
        path = query = ""
    elif not exact:
        path = path.rstrip("/").removesuffix(_PATH) + _PATH
    if scheme not in ("http", "https"):
        raise UserError("The OTLP endpoint must start with http:// or https://, as in http://localhost:4318.")
    return Endpoint(
        url=SplitResult(scheme, parts.netloc.rpartition("@")[2].lower(), path, query, "").geturl(),
        protocol=protocol,
        headers=_headers(parts, headers or {}),
        compression=_choice("COMPRESSION", COMPRESSIONS) or "none",
        timeout=_timeout(),
        certificate=_setting("CERTIFICATE") or None,
        client_certificate=_setting("CLIENT_CERTIFICATE") or None,
        client_key=_setting("CLIENT_KEY") or None,
        max_value_bytes=sent_value_bytes(),
    )


def _split(url: str) -> SplitResult:
    # The message does not quote the URL, which may hold a password.
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and url.isprintable() and " " not in url:
            return parts
    raise UserError("The OTLP endpoint is not a valid URL. Give one such as http://localhost:4318.")


def _setting(name: str) -> str:
    specific = os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}", "").strip()
    return specific or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "").strip()


def _choice(name: str, choices: tuple[str, ...]) -> str:
    chosen = _setting(name).lower()
    if chosen and chosen not in choices:
        raise UserError(f"OTEL_EXPORTER_OTLP_{name} is {chosen!r}. Set it to one of {', '.join(choices)}.")
    return chosen


def _timeout() -> float:
    text = _setting("TIMEOUT") or "10"
    with suppress(ValueError):
        if 0 < float(text) < 1e6:
            return float(text)
    raise UserError(f"OTEL_EXPORTER_OTLP_TIMEOUT is {text!r}. Set it to a number of seconds, such as 10.")


def _headers(url: SplitResult, given: Mapping[str, str]) -> dict[str, str]:
    pairs = []
    if url.username:
        from base64 import b64encode

        credentials = f"{unquote(url.username)}:{unquote(url.password or '')}"
        pairs.append(("authorization", f"Basic {b64encode(credentials.encode()).decode()}"))
    for entry in filter(str.strip, _setting("HEADERS").split(",")):
        name, equals, value = entry.partition("=")
        if not equals:
            raise UserError(
                "OTEL_EXPORTER_OTLP_HEADERS has an entry without '='. Write name=value,name=value."
            )
        pairs.append((unquote(name), unquote(value)))
    headers = {name.strip().lower(): str(value).strip() for name, value in [*pairs, *given.items()]}
    if not all(_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(headers[name]) for name in headers):
        raise UserError("An OTLP header has a character that HTTP does not allow. Use one line of ASCII.")
    return headers
