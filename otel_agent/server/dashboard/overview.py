"""The first page: totals, their course over time, and the runs that need attention."""

import time

from msgspec.structs import replace
from starlette.requests import Request

from otel_agent.server.dashboard.address import SWITCH, given_in
from otel_agent.server.dashboard.charts import Axis, charts_of
from otel_agent.server.dashboard.rendering import Page
from otel_agent.server.parameters import FILTER, filter_of
from otel_agent.server.service import Service
from otel_agent.store.views import Filter

_RUN_ROWS = 5
_TABLE_ROWS = 10


def overview(service: Service, request: Request) -> Page:
    given = given_in(request, FILTER | {"all": SWITCH})
    where, queries = filter_of(given), service.queries()
    latest = queries.runs(where, limit=_RUN_ROWS).runs
    if not latest:
        is_empty = not queries.runs(Filter(), limit=1).total
        return Page("welcome.html" if is_empty else "overview.html", {"stats": None, "where": where})
    last = latest[0].start_time_unix_nano
    if where.since is None:
        earliest = queries.runs(where, descending=False, limit=1).runs or latest
        axis = Axis.covering(earliest[0].start_time_unix_nano, last)
    else:
        axis = Axis.covering(where.since, max(last, min(where.until or 2**63, time.time_ns()) - 1))
    stats = queries.stats(where, axis.seconds)
    attention = queries.runs(replace(where, needs_attention=True), limit=_RUN_ROWS)
    others = [run for run in latest if all(run.id != listed.id for listed in attention.runs)]
    return Page(
        "overview.html",
        {
            "where": where,
            "stats": stats,
            "axis": axis,
            "charts": charts_of(axis, stats.series),
            "attention": attention,
            "others": others[: _RUN_ROWS - len(attention.runs)],
            "table_rows": None if given.get("all") else _TABLE_ROWS,
        },
    )
