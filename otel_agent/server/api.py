"""The JSON API: `views.Queries` over HTTP."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

from fastapi import APIRouter, Request, Response

from otel_agent.analysis.compare import Comparison
from otel_agent.server.bodies import json_response, read_json
from otel_agent.server.openapi import operation
from otel_agent.server.parameters import (
    DIFF,
    FILTER,
    PAGING,
    PRUNING,
    RUN_IDS,
    SERIES,
    SORTING,
    Parameter,
    filter_of,
    parse_parameters,
)
from otel_agent.server.protocol import NewScore
from otel_agent.server.service import Service
from otel_agent.spans.record import Span
from otel_agent.spans.step import Score
from otel_agent.store.views import (
    Pruned,
    Queries,
    RunDetail,
    RunPage,
    SessionPage,
    Stats,
    StepDetail,
    TurnRow,
    WholeRun,
)

Given = dict[str, Any]  # the parsed parameters, of the path and the query
Question = Callable[[Queries, Given], object]

SPANS_PER_ANSWER = 5_000

_PATH_PARAMETERS = {
    "id": Parameter(
        "A run's id, the start of one, or `last`.", {"type": "string", "examples": ["last"]}, str
    ),
    "step": Parameter("A step's number or its span id.", {"type": "string", "examples": ["1"]}, str),
}


def get_stats(queries: Queries, given: Given) -> Stats:
    """Totals over every stored run, or over those that match all the filters given."""
    return queries.stats(filter_of(given), given.get("bucket"))


def list_runs(queries: Queries, given: Given) -> RunPage:
    """One page of the runs that match."""
    descending = given.get("order") != "asc"
    return queries.runs(filter_of(given), given.get("sort", "start"), descending, **_page(given))


def list_sessions(queries: Queries, given: Given) -> SessionPage:
    """One page of sessions, with the totals of their runs that match."""
    return queries.sessions(filter_of(given), **_page(given))


def get_run(queries: Queries, given: Given) -> RunDetail:
    """A run's summary and its tree: each step follows its parent, one level deeper."""
    return queries.run(given["id"])


def get_step(queries: Queries, given: Given) -> StepDetail:
    """One step, with its input, output and span."""
    return queries.step(given["id"], given["step"])


def list_turns(queries: Queries, given: Given) -> list[TurnRow]:
    """The messages that a run's agents sent each other."""
    return queries.turns(given["id"])


def list_spans(queries: Queries, given: Given) -> list[Span]:
    """A run's spans, shaped as the journal's lines are."""
    return queries.spans(given["id"])


def list_whole_runs(queries: Queries, given: Given) -> list[WholeRun]:
    """Runs with their steps and spans, in the order given. A long answer ends early: ask for the rest."""
    found, spans = [], 0
    for whole in queries.whole_runs(given.get("ids", ())):
        found.append(whole)
        spans += len(whole.spans)
        if spans >= SPANS_PER_ANSWER:
            break
    return found


def diff_runs(queries: Queries, given: Given) -> Comparison:
    """Align two runs, and find where they part."""
    return queries.diff(given["id"], given.get("other"))


def _page(given: Given) -> dict[str, int]:
    return {name: given[name] for name in PAGING if name in given}


_QUESTIONS: list[tuple[str, Question, Mapping[str, Parameter]]] = [
    ("/stats", get_stats, FILTER | SERIES),
    ("/api/runs", list_runs, FILTER | SORTING | PAGING),
    ("/api/sessions", list_sessions, FILTER | PAGING),
    ("/api/runs/{id}", get_run, {}),
    ("/api/runs/{id}/steps/{step}", get_step, {}),
    ("/api/runs/{id}/turns", list_turns, {}),
    ("/api/runs/{id}/spans", list_spans, {}),
    ("/api/runs/{id}/diff", diff_runs, DIFF),
    ("/api/whole-runs", list_whole_runs, RUN_IDS),
]


def api_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["runs"])
    for path, question, known in _QUESTIONS:
        router.add_api_route(
            path,
            _endpoint(service, question, known),
            name=question.__name__,
            description=question.__doc__,
            openapi_extra=operation(get_type_hints(question)["return"], known, _parameters_in(path)),
        )

    scores = "/api/runs/{id}/scores"

    @router.post(
        scores,
        status_code=201,
        openapi_extra=operation(Score, path=_parameters_in(scores), body=NewScore, status=201),
    )
    async def add_score(request: Request) -> Response:
        """Attach a score or a note to a run. The answer is what was stored, after masking."""
        given = await read_json(request, NewScore)
        return json_response(
            await asyncio.to_thread(service.add_score, request.path_params["id"], given), 201
        )

    @router.post("/api/prune", openapi_extra=operation(Pruned, FILTER | PRUNING))
    def prune_runs(request: Request) -> Response:
        """Remove the runs that match, from the store and the service's journal. It needs a filter."""
        given = parse_parameters(request.query_params.multi_items(), FILTER | PRUNING)
        return json_response(service.prune(filter_of(given), given.get("dry_run", False)))

    return router


def _endpoint(
    service: Service, question: Question, known: Mapping[str, Parameter]
) -> Callable[[Request], Response]:
    def endpoint(request: Request) -> Response:
        given = parse_parameters(request.query_params.multi_items(), known) | request.path_params
        return json_response(question(service.queries(), given))

    return endpoint


def _parameters_in(path: str) -> dict[str, Parameter]:
    return {name: known for name, known in _PATH_PARAMETERS.items() if f"{{{name}}}" in path}
