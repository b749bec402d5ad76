"""Where the pages are, and how they join the application."""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response

from otel_agent.faults import UserError
from otel_agent.server.bodies import MAX_JSON_BYTES, read_body
from otel_agent.server.dashboard import comparison, listings, overview, run, signing_in
from otel_agent.server.dashboard.address import Address, origin_of
from otel_agent.server.dashboard.rendering import ASSETS, Page, asset, render
from otel_agent.server.errors import Refusal, refusal_for
from otel_agent.server.service import Service

View = Callable[[Service, Request], Page | Response]
Endpoint = Callable[[Request], Awaitable[Response]]

_ROUTES: list[tuple[str, str, View]] = [
    ("GET", "/", overview.overview),
    ("GET", "/runs", listings.runs),
    ("GET", "/runs/{id}", run.steps),
    ("GET", "/runs/{id}/steps/{step}", run.steps),
    ("POST", "/runs/{id}/steps/{step}", run.add_score),
    ("GET", "/runs/{id}/turns", run.turns),
    ("POST", "/runs/{id}/turns", run.add_score),
    ("GET", "/runs/{id}/download/{format}", run.download),
    ("GET", "/sessions", listings.sessions),
    ("GET", "/compare", comparison.compare),
    ("POST", signing_in.SIGN_IN_PATH, signing_in.sign_in),
    ("POST", "/sign-out", signing_in.sign_out),
]


def add_dashboard(app: FastAPI, service: Service) -> None:
    for method, path, view in _ROUTES:
        app.add_route(path, _endpoint(service, view), [method], include_in_schema=False)
    for name, media_type in ASSETS.items():
        app.add_route(f"/static/{name}", _asset_endpoint(name, media_type), include_in_schema=False)
        service.access.open_paths.add(f"/static/{name}")  # the sign-in page needs them
    service.access.sign_in_page = request_response(_endpoint(service, signing_in.sign_in))


def _endpoint(service: Service, view: View) -> Endpoint:
    def shown(request: Request, page: Page) -> Response:
        origin = origin_of(request)
        response = render(
            page, here=Address.of(request), origin=origin, has_token=bool(service.settings.token)
        )
        if page.status == 401:
            response.headers["www-authenticate"] = "Bearer"
        return response

    def answer(request: Request) -> Response:
        found = view(service, request)
        return shown(request, found) if isinstance(found, Page) else found

    async def endpoint(request: Request) -> Response:
        try:
            if request.method == "POST":
                body = await read_body(request, MAX_JSON_BYTES)
                request.state.form = dict(parse_qsl(body.decode(errors="replace")))
            return await run_in_threadpool(answer, request)
        except (UserError, Refusal) as error:
            status = (error if isinstance(error, Refusal) else refusal_for(error)).status
            return shown(request, Page("problem.html", {"status": status, "problem": str(error)}, status))

    return endpoint


def _asset_endpoint(name: str, media_type: str) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        # Pages ask for it by a digest of its content.
        return Response(asset(name), headers={"cache-control": "max-age=31536000"}, media_type=media_type)

    return endpoint
