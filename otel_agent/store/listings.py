"""Pages of runs and of sessions."""

from otel_agent.store.engine import Engine, in_batches
from otel_agent.store.filters import COST_IS_KNOWN, NEEDS_ATTENTION, Selection
from otel_agent.store.run_rows import read_summary
from otel_agent.store.stats import Sums, summed_measures
from otel_agent.store.views import RunOrder, RunPage, Session, SessionPage

# Runs for which the figure is unknown come last, in either direction.
_ORDERS: dict[RunOrder, str] = {
    "start": "start {0}",
    "duration": "duration {0}, start {0}",
    "cost": f"{COST_IS_KNOWN} DESC, cost {{0}}, start {{0}}",
    "tokens": "(metered_calls > 0 OR calls = 0) DESC, input_tokens + output_tokens {0}, start {0}",
    "steps": "steps {0}, start {0}",
}


def list_runs(
    engine: Engine, selection: Selection, order: RunOrder, descending: bool, limit: int, offset: int
) -> RunPage:
    direction = "DESC" if descending else "ASC"
    # Counting while sorting keeps every match in memory, which only pays if it saves a second search.
    searching = "clear_text" in selection.parameters
    with engine.snapshot():
        page = engine.select(
            f"SELECT trace_id, {'count(*) OVER ()' if searching else 0} FROM {selection.source} "
            f"ORDER BY {_ORDERS[order].format(direction)}, trace_id {direction} LIMIT $limit OFFSET $offset",
            selection.parameters | {"limit": limit, "offset": offset},
        )
        if len(page) < limit and (page or not offset):
            total = offset + len(page)
        elif searching and page:
            total = page[0][1]
        else:
            total = engine.select(f"SELECT count(*) FROM {selection.source}", selection.parameters)[0][0]
        ids = [row[0] for row in page]
        summaries: dict[str, bytes] = {}
        for batch in in_batches(ids):
            condition, parameters = engine.of_traces(batch)
            sql = f"SELECT trace_id, summary FROM {engine.current_runs} WHERE {condition}"
            summaries.update((row[0], row[1]) for row in engine.select(sql, parameters))
    return RunPage([read_summary(summaries[run]) for run in ids if run in summaries], total)


def list_sessions(engine: Engine, selection: Selection, limit: int, offset: int) -> SessionPage:
    source = f"{selection.source} AND session != ''"
    with engine.snapshot():
        rows = engine.select(
            f"SELECT session, max(user_id), count(*), count(*) FILTER (WHERE {NEEDS_ATTENTION}), min(start), "
            f"max(start + duration), {summed_measures(engine, selection)} FROM {source} GROUP BY session "
            "ORDER BY max(start + duration) DESC, session LIMIT $limit OFFSET $offset",
            selection.parameters | {"limit": limit, "offset": offset},
        )
        total = engine.select(f"SELECT count(DISTINCT session) FROM {source}", selection.parameters)[0][0]
    sessions = []
    for session, user, runs, needing_attention, first, last, *measures in rows:
        sums = Sums(measures)
        sessions.append(
            Session(
                id=session,
                user=user or None,
                runs=runs,
                runs_needing_attention=needing_attention,
                first_time_unix_nano=first,
                last_time_unix_nano=last,
                input_tokens=sums.tokens("input_tokens"),
                output_tokens=sums.tokens("output_tokens"),
                cost_usd=sums.cost_usd,
                unpriced_calls=sums["unpriced_calls"],
            )
        )
    return SessionPage(sessions, total)
