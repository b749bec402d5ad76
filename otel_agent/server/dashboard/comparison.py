"""Two runs side by side."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from otel_agent.faults import UserError
from otel_agent.server.dashboard.address import OFFSET, Window, given_in, link
from otel_agent.server.dashboard.rendering import Page
from otel_agent.server.errors import refusal_for
from otel_agent.server.parameters import DIFF
from otel_agent.server.service import Service

_PAIRS = 100


def compare(service: Service, request: Request) -> Page | Response:
    """`a` and `b` are runs. With one of them, the other side is a typical healthy run of its agent."""
    if ticked := request.query_params.getlist("run"):
        # From the list of runs, where the older of two comes last.
        sides = dict(zip("ba", ticked, strict=False))
        return RedirectResponse(link("/compare", a=sides.get("a"), b=sides["b"]), 303)
    given = given_in(request, OFFSET | dict.fromkeys("ab", DIFF["other"]))
    chosen = [given[side] for side in "ab" if side in given]
    values = {"comparison": None, "problem": None, "is_a_typical": len(chosen) == 1}
    if not chosen:
        return Page("compare.html", values)
    try:
        comparison = service.queries().diff(*chosen)
    except UserError as problem:
        return Page("compare.html", values | {"problem": str(problem)}, refusal_for(problem).status)
    position = given.get("offset", comparison.first_difference or 0)
    window = Window.holding(position, _PAIRS, len(comparison.pairs))
    return Page("compare.html", values | {"comparison": comparison, "window": window})
