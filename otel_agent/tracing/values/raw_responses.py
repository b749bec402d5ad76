"""What an SDK's `with_raw_response` gives: as data, and as the SDK's own object again."""

import sys
import types
from typing import Any

import msgspec

_KEPT_HEADERS = ("content-type", "retry-after", "request-id", "ratelimit", "processing-ms")


def fields_of_raw_response(response: Any) -> dict[str, Any]:
    """Raises if its body is unread, or no JSON."""
    http = response.http_response
    return {
        "status_code": http.status_code,
        "headers": {name: text for name, text in http.headers.items() if any(map(name.count, _KEPT_HEADERS))},
        "body": msgspec.json.decode(http.content),
        "parsed_as": f"{response._cast_to.__module__}:{response._cast_to.__qualname__}",
        "post_parsed": callable(response._options.post_parser),
    }


def raw_response_from(kind: Any, parsed_as: Any, fields: dict[str, Any]) -> Any:
    """Both classes must be the SDK's own, so that a recording selects none of the program's code."""
    package = kind.__module__.partition(".")[0]
    sdk = sys.modules[package]
    if package not in ("openai", "anthropic") or not parsed_as.__module__.startswith(f"{package}.types."):
        raise TypeError
    http = http_library_of(sdk)
    raw = http.Response(
        fields["status_code"],
        headers=fields["headers"],
        json=fields["body"],
        request=http.Request("POST", "replay:"),
    )
    client = types.SimpleNamespace(
        _strict_response_validation=False,
        _process_response_data=lambda data, cast_to, response: cast_to.construct(**data),
    )
    options = types.SimpleNamespace(post_parser=sdk.NOT_GIVEN)
    if fields["post_parsed"]:
        raise NotImplementedError  # it would need the request's own parser, as for structured output
    return kind(raw=raw, cast_to=parsed_as, client=client, stream=False, stream_cls=None, options=options)


def http_library_of(sdk: Any) -> Any:
    imported = sdk.Stream.__init__.__globals__
    return imported.get("httpx2") or imported["httpx"]
