"""One run: its steps, its turns, its download and its scores."""

import math
import shlex
from io import BytesIO
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from otel_agent.analysis.run import Run
from otel_agent.faults import UserError
from otel_agent.server.dashboard.address import OFFSET, SWITCH, Address, given_in, origin_of, step_path
from otel_agent.server.dashboard.rendering import Page
from otel_agent.server.dashboard.turns import has_turns, read_turns
from otel_agent.server.dashboard.waterfall import fatal_step, guilty_step, waterfall_of
from otel_agent.server.errors import refusal_for
from otel_agent.server.parameters import Parameter
from otel_agent.server.protocol import NewScore
from otel_agent.server.service import Service
from otel_agent.store.exporting import FORMATS
from otel_agent.store.views import NotFound, RunDetail

_STEP = Parameter("A step's number or its span id, as the form for going to one sends it.", {}, str)


def steps(service: Service, request: Request) -> Page:
    given = given_in(request, OFFSET | {"unfold": SWITCH, "step": _STEP})
    queries = service.queries()
    detail = queries.run(request.path_params["id"])
    run = detail.run
    wanted = request.path_params.get("step") or given.get("step") or guilty_step(detail).span_id
    selected = queries.step(run.id, wanted)
    step = selected.step
    waterfall = waterfall_of(
        detail.steps, step.span_id, unfolded=given.get("unfold", False), offset=given.get("offset")
    )
    # Refreshing names the run and the step outright, or "last" and the guilty step would move on.
    here = Address(step_path(run.id, step.span_id), {"unfold": "1"} if waterfall.unfolded else {})
    values = {
        "here": here,
        "refresh_url": here.but(offset=given.get("offset")),
        "selected": selected,
        "waterfall": waterfall,
        "flagged": {span_id for finding in run.findings for span_id in finding.span_ids},
        "replay_to_step": _replay_command(request, run, "--until", str(step.number - 1)),
    }
    return Page("steps.html", _heading(service, request, detail) | values)


def turns(service: Service, request: Request) -> Page:
    offset, queries = given_in(request, OFFSET).get("offset", 0), service.queries()
    detail = queries.run(request.path_params["id"])
    said, window = read_turns(queries, detail, offset)
    here = Address(f"/runs/{detail.run.id}/turns", {})
    values = {"here": here, "refresh_url": here.but(offset=offset), "turns": said, "window": window}
    return Page("turns.html", _heading(service, request, detail) | values)


def download(service: Service, request: Request) -> Response:
    if (chosen := FORMATS.get(request.path_params["format"])) is None:
        raise NotFound(f"A run can be downloaded as {', '.join(FORMATS)}.")
    queries, file = service.queries(), BytesIO()
    run = queries.run(request.path_params["id"]).run
    chosen.write(queries, [run.id], file)
    headers = {"content-disposition": f'attachment; filename="run-{run.id}{chosen.suffix}"'}
    return Response(file.getvalue(), headers=headers, media_type=chosen.media_type)


def add_score(service: Service, request: Request) -> Page | Response:
    """The form is sent to the page that it is on, which a refusal shows again with what was typed."""
    typed: dict[str, str] = request.state.form
    try:
        service.add_score(request.path_params["id"], _score_in(typed))
    except UserError as problem:
        page = (turns if request.scope["path"].endswith("/turns") else steps)(service, request)
        return Page(
            page.template,
            page.values | {"typed": typed, "problem": str(problem)},
            refusal_for(problem).status,
        )
    return RedirectResponse(Address.of(request).but(), 303)


def _score_in(typed: dict[str, str]) -> NewScore:
    fields = {name: text.strip().replace("\r\n", "\n") for name, text in typed.items() if text.strip()}
    if not fields.keys() - {"name"}:
        raise UserError("Write a note, or give a value or a label.")
    fields.setdefault("name", "note" if fields.keys() == {"note"} else "score")
    try:
        value = float(fields.pop("value")) if "value" in fields else None
        score = msgspec.convert(fields | {"value": value}, NewScore)
    except ValueError as error:
        raise UserError(f"That cannot be saved: {error}"[:300]) from None
    if not math.isfinite(value or 0):
        raise UserError("A score's value must be a finite number.")
    return score


def _heading(service: Service, request: Request, detail: RunDetail) -> dict[str, Any]:
    jaeger = service.settings.jaeger_url
    return {
        "detail": detail,
        "run": detail.run,
        "fatal": fatal_step(detail),
        "has_turns": has_turns(detail.steps),
        "jaeger": jaeger and f"{jaeger}/trace/{detail.run.id}",
        "replay": _replay_command(request, detail.run),
        "typed": {},
        "problem": None,
    }


def _replay_command(request: Request, run: Run, *options: str) -> str:
    """It holds no trace content but the id, and works from any folder."""
    url = origin_of(request)
    return shlex.join(["otel-agent", "replay", run.id, "--url", url, *options, "--", "python", "agent.py"])
