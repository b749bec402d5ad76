"""A page's address, which holds all of its state."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from starlette.requests import Request

from otel_agent.server.parameters import FILTER, PAGING, Parameter, parse_parameters

SWITCH = Parameter("On when it is given.", {"type": "string"}, bool)
OFFSET = {"offset": PAGING["offset"]}


class Address(NamedTuple):
    path: str
    query: Mapping[str, str]

    @classmethod
    def of(cls, request: Request) -> "Address":
        return cls(request.scope["path"], {name: text for name, text in request.query_params.items() if text})

    def but(self, **changes: object) -> str:
        """This address with some parameters changed. None removes one."""
        query = {name: value for name, value in {**self.query, **changes}.items() if value is not None}
        return f"{self.path}?{urlencode(query)}" if query else self.path

    def filtered(self, path: str, **changes: object) -> str:
        """Another page, under the same filter."""
        return Address(path, {name: text for name, text in self.query.items() if name in FILTER}).but(
            **changes
        )


def link(path: str, **query: object) -> str:
    return Address(path, {}).but(**query)


def step_path(run: str, span_id: str) -> str:
    """By span id, since a step's number can change while spans still arrive."""
    return f"/runs/{run}/steps/{span_id}"


def origin_of(request: Request) -> str:
    return str(request.base_url).rstrip("/")


def given_in(request: Request, known: Mapping[str, Parameter]) -> dict[str, Any]:
    """A form sends its empty fields too, and they count as not given."""
    return parse_parameters((pair for pair in request.query_params.multi_items() if pair[1]), known)


class Window(NamedTuple):
    """The part of a long list that a page shows."""

    offset: int
    size: int
    total: int

    @classmethod
    def holding(cls, position: int, size: int, total: int) -> "Window":
        return cls(max(min(position, total - 1), 0) // size * size, size, total)

    @property
    def stop(self) -> int:
        return min(self.offset + self.size, self.total)

    @property
    def part(self) -> slice:
        return slice(self.offset, self.stop)

    @property
    def last_offset(self) -> int:
        return self.holding(self.total, self.size, self.total).offset
