"""The lists of runs and of sessions."""

from contextlib import suppress

from starlette.requests import Request

from otel_agent.faults import UserError
from otel_agent.server.dashboard.address import OFFSET, Window, given_in
from otel_agent.server.dashboard.rendering import Page
from otel_agent.server.parameters import FILTER, SORTING, BadParameter, filter_of
from otel_agent.server.service import Service
from otel_agent.store.views import Filter, NotFound, RunPage

_ROWS = 50
_SHORTEST_ID = 8
_RUNS_OF_A_SESSION = 20  # each is opened, for what it was asked and answered


def runs(service: Service, request: Request) -> Page:
    try:
        given = given_in(request, FILTER | SORTING | OFFSET)
    except BadParameter as problem:
        # The form stays, with what was typed in it.
        return Page("runs.html", {"problem": str(problem), "where": Filter(), "runs": []}, 400)
    where, offset, queries = filter_of(given), given.get("offset", 0), service.queries()
    found = queries.runs(where, given.get("sort", "start"), given.get("order") != "asc", _ROWS, offset)
    if not found.total and len(text := where.text or "") >= _SHORTEST_ID:
        with suppress(UserError):
            found = RunPage([queries.run(text).run], 1)
    window = Window(offset, _ROWS, found.total)
    return Page("runs.html", {"problem": None, "where": where, "runs": found.runs, "window": window})


def sessions(service: Service, request: Request) -> Page:
    """Every session, or with `session=` the runs of one, in order."""
    given = given_in(request, FILTER | OFFSET)
    where, offset, queries = filter_of(given), given.get("offset", 0), service.queries()
    if where.session is None:
        found = queries.sessions(where, _ROWS, offset)
        window = Window(offset, _ROWS, found.total)
        return Page("sessions.html", {"where": where, "sessions": found.sessions, "window": window})
    if not (matches := queries.sessions(where, limit=1).sessions):
        raise NotFound("No run is in that session. It may have been pruned.")
    listed = queries.runs(where, descending=False, limit=_RUNS_OF_A_SESSION, offset=offset)
    return Page(
        "session.html",
        {
            "session": matches[0],
            "details": [queries.run(run.id) for run in listed.runs],
            "window": Window(offset, _RUNS_OF_A_SESSION, listed.total),
        },
    )
