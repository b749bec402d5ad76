"""The store's questions, asked of a running service."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from otel_agent.analysis.compare import Comparison
from otel_agent.faults import UserError
from otel_agent.server.parameters import MAX_PAGE, MAX_WHOLE_RUNS, filter_as_text
from otel_agent.server.protocol import JSON, MAX_BODY_BYTES, TRACES_PATH, ExportResult
from otel_agent.server.settings import TOKEN_VARIABLE
from otel_agent.spans.otlp_json_encode import encode_json
from otel_agent.spans.record import Span
from otel_agent.spans.step import Score
from otel_agent.store.views import (
    Filter,
    NotFound,
    Pruned,
    RunDetail,
    RunOrder,
    RunPage,
    SessionPage,
    Stats,
    StepDetail,
    StoreUnavailable,
    TurnRow,
    WholeRun,
)

Answer = TypeVar("Answer")

_SPANS_PER_REQUEST = 2_000
# Only an upload is tried again: resending is harmless, and a busy service asks for it.
_WHILE_BUSY = urllib3.Retry(
    total=30, connect=0, read=0, other=0, allowed_methods=None, status_forcelist=[503], raise_on_status=False
)


class RemoteQueries:
    """`views.Queries` over HTTP, with the same errors. It follows no redirect and uses no proxy."""

    def __init__(self, url: str, token: str | None = None) -> None:
        if not url.startswith(("http://", "https://")):
            raise UserError("The service's address must start with http:// or https://.")
        if "@" in url.split("/")[2]:
            raise UserError(f"Leave the password out of the service's address, and set {TOKEN_VARIABLE}.")
        self.url = url.rstrip("/").removesuffix(TRACES_PATH)
        self._headers = {"Content-Type": JSON} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._pool = urllib3.PoolManager(timeout=urllib3.Timeout(connect=10, read=600))

    def close(self) -> None:
        self._pool.clear()

    def stats(self, where: Filter, bucket_seconds: int | None = None) -> Stats:
        series = {"bucket": f"{bucket_seconds}s"} if bucket_seconds else {}
        return self._get(Stats, "/stats", filter_as_text(where) | series)

    def runs(
        self,
        where: Filter,
        order: RunOrder = "start",
        descending: bool = True,
        limit: int = 50,
        offset: int = 0,
    ) -> RunPage:
        query = filter_as_text(where) | {"sort": order, "order": "desc" if descending else "asc"}
        pages = list(_pages(lambda page: self._get(RunPage, "/api/runs", query | page), limit, offset))
        return RunPage([run for page in pages for run in page.runs], pages[-1].total)

    def sessions(self, where: Filter, limit: int = 50, offset: int = 0) -> SessionPage:
        query = filter_as_text(where)
        pages = list(
            _pages(lambda page: self._get(SessionPage, "/api/sessions", query | page), limit, offset)
        )
        return SessionPage([session for page in pages for session in page.sessions], pages[-1].total)

    def run(self, run: str) -> RunDetail:
        return self._get(RunDetail, _run_path(run))

    def step(self, run: str, step: str) -> StepDetail:
        return self._get(StepDetail, _run_path(run, "steps", step))

    def turns(self, run: str) -> list[TurnRow]:
        return self._get(list[TurnRow], _run_path(run, "turns"))

    def spans(self, run: str) -> list[Span]:
        return self._get(list[Span], _run_path(run, "spans"))

    def whole_runs(self, ids: Iterable[str]) -> Iterator[WholeRun]:
        remaining = iter(ids)
        while wanted := list(islice(remaining, MAX_WHOLE_RUNS)):
            while wanted and (
                some := self._get(list[WholeRun], "/api/whole-runs", {"ids": ",".join(wanted)})
            ):
                yield from some
                del wanted[: wanted.index(some[-1].run.id) + 1]

    def diff(self, run: str, other: str | None = None) -> Comparison:
        return self._get(Comparison, _run_path(run, "diff"), {"other": other} if other else {})

    def add_score(self, run: str, score: Score) -> None:
        self._request(Score, "POST", _run_path(run, "scores"), msgspec.json.encode(score))

    def add(self, spans: Sequence[Span]) -> None:
        """Returns once the service has committed them."""
        for start in range(0, len(spans), _SPANS_PER_REQUEST):
            self._upload(spans[start : start + _SPANS_PER_REQUEST])

    def prune(self, where: Filter, dry_run: bool = False) -> Pruned:
        query = filter_as_text(where) | {"dry_run": str(dry_run)}
        return self._request(Pruned, "POST", _with_query("/api/prune", query))

    def _upload(self, spans: Sequence[Span]) -> None:
        body = encode_json(spans, keep_open=True)
        if len(body) > MAX_BODY_BYTES // 4 and len(spans) > 1:
            self._upload(spans[: len(spans) // 2])
            self._upload(spans[len(spans) // 2 :])
        elif partial := self._request(ExportResult, "POST", TRACES_PATH, body, _WHILE_BUSY).partial_success:
            raise UserError(f"The service refused {partial.rejected_spans} spans: {partial.error_message}")

    def _get(self, answer: type[Answer], path: str, query: Mapping[str, str] | None = None) -> Answer:
        return self._request(answer, "GET", _with_query(path, query))

    def _request(
        self,
        answer: type[Answer],
        method: str,
        path: str,
        body: bytes | None = None,
        retries: urllib3.Retry | bool = False,
    ) -> Answer:
        try:
            response = self._pool.request(
                method, self.url + path, body=body, headers=self._headers, retries=retries, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            raise StoreUnavailable(
                f"The service at {self.url} does not answer ({type(error).__name__}). "
                "Check the address, and that `otel-agent serve` is running."
            ) from None
        try:
            if response.status < 300:
                return msgspec.json.decode(response.data, type=answer)
            problem = msgspec.json.decode(response.data, type=dict[str, Any])
            message = problem.get("detail") or problem["message"]
        except (ValueError, KeyError):
            raise UserError(
                f"{self.url} answered with status {response.status}, but not as this version of otel-agent "
                "does. Check the address and the service's version."
            ) from None
        if (response.status, message) == (404, "Not Found"):
            raise UserError(
                f"{self.url} has no {path.partition('?')[0]}. Give the address that `serve` printed."
            )
        if response.status == 401:
            message = f"The service at {self.url} needs its token. Set {TOKEN_VARIABLE} to it."
        raise {404: NotFound, 503: StoreUnavailable}.get(response.status, UserError)(message)


def _with_query(path: str, query: Mapping[str, str] | None) -> str:
    return f"{path}?{urlencode(query, errors='replace')}" if query else path


def _run_path(*parts: str) -> str:
    # These would name another route, however they were quoted.
    if unusable := [part for part in parts if "/" in part or not part.strip(".")]:
        raise NotFound(f"No run or step is called {unusable[0]!r}. `otel-agent runs` lists the runs.")
    return "/api/runs/" + "/".join(quote(part, errors="replace") for part in parts)


Page = TypeVar("Page", RunPage, SessionPage)


def _pages(ask: Callable[[dict[str, str]], Page], limit: int, offset: int) -> Iterator[Page]:
    end = offset + limit
    while True:
        page = ask({"limit": str(min(end - offset, MAX_PAGE)), "offset": str(offset)})
        yield page
        offset += MAX_PAGE
        if offset >= min(end, page.total):
            return
