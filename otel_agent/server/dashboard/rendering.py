"""Templates to responses, under a policy that lets only our own stylesheet and script act."""

import shlex
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple, get_args

import jinja2
from starlette.responses import HTMLResponse

from otel_agent.analysis import wording
from otel_agent.analysis.run import FindingKind, Outcome, lasted_ms
from otel_agent.analysis.tree_layout import error_of
from otel_agent.server.dashboard import text
from otel_agent.server.dashboard.address import link, step_path
from otel_agent.spans.dialects.values import parsed

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
ASSETS = {"dashboard.css": "text/css", "dashboard.js": "text/javascript", "icon.svg": "image/svg+xml"}

# Seconds between a page's refreshes.
WHILE_ACTIVE = 2
WHILE_QUIET = 10


class Page(NamedTuple):
    template: str
    values: dict[str, Any]
    status: int = 200


def render(page: Page, **shared: object) -> HTMLResponse:
    html = _environment().get_template(page.template).render(shared | page.values)
    return HTMLResponse(html, page.status, {"content-security-policy": POLICY})


@cache
def asset(name: str) -> bytes:
    return (files(__package__) / "static" / name).read_bytes()


@cache
def _asset_url(name: str) -> str:
    return f"/static/{name}?v={sha256(asset(name)).hexdigest()[:10]}"


def _label(word: str) -> str:
    return word.replace("_", " ").capitalize()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = (wording.cost, wording.duration, wording.money, wording.percent, wording.plural, wording.tokens)
    for function in (*formats, wording.safe_line, error_of, text.line, text.prose, text.as_json, text.moment):
        environment.filters[function.__name__] = function
    environment.filters.update(
        lasted_ms=lasted_ms, parsed=parsed, for_shell=shlex.quote, label=_label, number="{:,}".format
    )
    environment.globals.update(
        asset_url=_asset_url,
        link=link,
        step_path=step_path,
        OUTCOMES=get_args(Outcome),
        FINDINGS=get_args(FindingKind),
        WHILE_ACTIVE=WHILE_ACTIVE,
        WHILE_QUIET=WHILE_QUIET,
    )
    return environment
