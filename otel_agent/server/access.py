"""Who may talk to the service. Traces hold prompts, so no other web site may read or write them."""

import hmac
import secrets
from base64 import b64decode
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from otel_agent.server.errors import Refusal, refusal_response
from otel_agent.server.metrics import Metrics
from otel_agent.server.settings import TOKEN_VARIABLE, Settings

COOKIE = "otel_agent_access"
TOKEN_NEEDED = (
    f"This service needs its token. Send 'Authorization: Bearer' and the value of {TOKEN_VARIABLE}."
)

_RESPONSE_HEADERS = {
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}


class Access:
    def __init__(self, settings: Settings, *, on_loopback: bool) -> None:
        self._token = settings.token
        self._hosts = {_host_name(host) for host in ("localhost", settings.host, *settings.allowed_hosts)}
        # A team reaches a shared service by names that we cannot know, and a foreign page has no token.
        self._any_host = bool(settings.token) and not on_loopback and not settings.allowed_hosts
        self._public_hosts = {_host_name(host) for host in settings.allowed_hosts}
        self._cookie = hmac.new(_bytes(settings.token or ""), b"browser access", "sha256").hexdigest()
        self.local_key = secrets.token_urlsafe(32)
        self.open_paths = {"/healthz"}  # need no token
        # Answers, in place of the 401, a browser that has no token yet. It gets every path and method.
        self.sign_in_page: ASGIApp | None = None

    def accepts_token(self, token: str) -> bool:
        return not self._token or _same(token, self._token) or _same(token, self.local_key)

    def accepts_authorization(self, header: str) -> bool:
        """A bearer token, or the token as Basic's password, which is all that some senders can give."""
        scheme, _, credentials = header.partition(" ")
        token = credentials.strip() if scheme.lower() == "bearer" else ""
        if scheme.lower() == "basic":
            with suppress(ValueError):
                token = b64decode(credentials).decode().partition(":")[2]
        return self.accepts_token(token)

    def sign_in(self, request: Request, response: Response) -> None:
        """Give a cookie to a browser whose user has shown the token. The token cannot be read from it."""
        is_https = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(COOKIE, self._cookie, httponly=True, samesite="lax", secure=is_https)

    def check(self, request: Request) -> None:
        """Raise Refusal unless the request may go on."""
        headers = request.headers
        if not self._knows_host(name := _host_name(headers.get("host", ""))):
            raise Refusal(
                403, f"This service does not answer to the Host {name[:100]!r}. Add it with --allow-host."
            )
        if self._is_from_another_site(request):
            raise Refusal(403, "Requests from a web page of another Origin are refused.")
        if not (
            request.scope["path"] in self.open_paths
            or self.accepts_authorization(headers.get("authorization", ""))
            or _same(request.cookies.get(COOKIE, ""), self._cookie)
        ):
            raise Refusal(401, TOKEN_NEEDED, {"WWW-Authenticate": "Bearer"})

    def _knows_host(self, name: str) -> bool:
        if self._any_host or name in self._hosts:
            return True
        # A page can point its own name at this machine, but not an address.
        with suppress(ValueError):
            return bool(ip_address(name))
        return False

    def _is_from_another_site(self, request: Request) -> bool:
        headers = request.headers
        if (origin := headers.get("origin")) is not None:
            host = origin.partition("://")[2].lower()
            # Behind a proxy that rewrites Host, the page's own origin is the public name.
            return not host or (host != headers.get("host", "").lower() and host not in self._public_hosts)
        follows_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link


class AccessMiddleware:
    """Checks every request before its body is read, and counts the refusals."""

    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self._app = app
        self._access = access
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _RESPONSE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request, answer = Request(scope), self._app
        try:
            self._access.check(request)
        except Refusal as refusal:
            self._metrics.count_refusal(refusal.status)
            wants_page = refusal.status == 401 and "text/html" in request.headers.get("accept", "")
            answer = (wants_page and self._access.sign_in_page) or refusal_response(request, refusal)
        await answer(scope, receive, send_guarded)


def _host_name(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or host).rstrip(".")
    except ValueError:
        return host


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(_bytes(given), _bytes(secret))
