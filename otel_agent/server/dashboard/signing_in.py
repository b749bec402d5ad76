"""Trading the service's token for a cookie."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from otel_agent.server.access import COOKIE
from otel_agent.server.dashboard.rendering import Page
from otel_agent.server.service import Service

SIGN_IN_PATH = "/sign-in"


def sign_in(service: Service, request: Request) -> Page | Response:
    """Answers the form, and any other request from a browser that has not signed in."""
    if request.scope["path"] != SIGN_IN_PATH or request.method != "POST":
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
        return _form(wanted, is_refused=False)
    form = request.state.form
    wanted = form.get("next", "")
    if not service.access.accepts_token(form.get("token", "").strip()):
        return _form(wanted, is_refused=True)
    # Browsers read two slashes as another host. The response escapes backslashes and control characters.
    is_a_page_here = wanted.startswith("/") and not wanted.startswith(("//", "/sign-"))
    response = RedirectResponse(wanted if is_a_page_here else "/", 303)
    service.access.sign_in(request, response)
    return response


def sign_out(service: Service, request: Request) -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response


def _form(wanted: str, is_refused: bool) -> Page:
    return Page("sign_in.html", {"wanted": wanted, "is_refused": is_refused}, 401)
