"""The web application. The intake, the API and the pages all sit behind the same access checks."""

import asyncio

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse

from otel_agent.faults import UserError
from otel_agent.server import metrics
from otel_agent.server.access import AccessMiddleware
from otel_agent.server.api import api_routes
from otel_agent.server.bodies import json_response
from otel_agent.server.dashboard.routes import add_dashboard
from otel_agent.server.errors import RETRY_LATER, Refusal, refusal_for, refusal_response
from otel_agent.server.openapi import describe, operation
from otel_agent.server.otlp_http import intake_routes
from otel_agent.server.protocol import Health
from otel_agent.server.service import Service
from otel_agent.store.views import StoreUnavailable


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        openapi_url=None,  # this also leaves out the docs pages, which load scripts from another host
        generate_unique_id_function=lambda route: route.name,
        # Tracing the intake would feed it without end.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(AccessMiddleware, access=service.access, metrics=service.metrics)
    app.include_router(intake_routes(service.intake))
    app.include_router(api_routes(service))
    add_dashboard(app, service)

    @app.get("/healthz", tags=["service"], openapi_extra=operation(Health) | {"security": []})
    async def get_health() -> Response:
        """Whether the service and its store are up. It needs no token."""
        try:
            await asyncio.to_thread(service.store.ping)
        except StoreUnavailable:
            # The store's own message may name its address, and anyone can ask here.
            raise Refusal(503, "The store does not answer.", RETRY_LATER) from None
        return json_response(Health("ok"))

    @app.get("/metrics", tags=["service"], response_class=PlainTextResponse)
    def get_metrics() -> Response:
        """Metrics for Prometheus."""
        return Response(service.metrics.render(), media_type=metrics.CONTENT_TYPE)

    @app.get("/openapi.json", include_in_schema=False)
    def get_openapi() -> Response:
        return json_response(describe(app))

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            error = Refusal(error.status_code, error.detail, dict(error.headers or {}))
        elif isinstance(error, UserError):
            error = refusal_for(error)
        elif not isinstance(error, Refusal):
            error = Refusal(500, "otel-agent failed. The service's log says where; please report it.")
        service.metrics.count_refusal(error.status)
        return refusal_response(request, error)

    for kind in (Refusal, UserError, HTTPException, Exception):
        app.add_exception_handler(kind, refuse)
    return app
