"""A `Filter` as a condition on the runs table."""

from collections.abc import Callable
from typing import Any, NamedTuple

from otel_agent.faults import UserError
from otel_agent.spans.model_names import plain_name
from otel_agent.store.engine import LARGEST_INT, Engine
from otel_agent.store.schema import COST_UNITS_PER_USD
from otel_agent.store.search import LONGEST_SEARCH, as_searched
from otel_agent.store.views import Filter

# A trace that holds nothing but scores is no run yet.
IS_RUN = "spans > 0"
NEEDS_ATTENTION = "(outcome IN ('failed', 'stopped', 'incomplete') OR length(findings) > 0)"
COST_IS_KNOWN = "(priced_calls > 0 OR calls = 0)"


class Selection(NamedTuple):
    source: str  # what follows FROM
    parameters: dict[str, Any]


def select_runs(engine: Engine, where: Filter, masked: Callable[[str, str], str]) -> Selection:
    """`masked` gives the form in which the value of one of the filter's fields would have been stored."""
    conditions = [IS_RUN]
    parameters: dict[str, Any] = {}

    def require(condition: str, **values: object) -> None:
        conditions.append(condition)
        parameters.update(values)

    def so_far() -> Selection:
        return Selection(f"{engine.current_runs} WHERE {' AND '.join(conditions)}", parameters)

    if where.since is not None:
        # ClickHouse skips partitions by `latest`, which cannot hide a run's newest version as `start` could.
        require("start >= $since AND latest >= $since", since=_bounded(where.since))
    if where.until is not None:
        require("start < $until", until=_bounded(where.until))
    for column in ("service", "agent", "outcome"):
        if (value := getattr(where, column)) is not None:
            require(f"{column} = ${column}", **{column: storable(value)})
    for field, column in (("session", "session"), ("user", "user_id")):
        if (value := getattr(where, field)) is not None:
            forms = {f"clear_{field}": storable(value), f"masked_{field}": masked(field, storable(value))}
            require(f"{column} != '' AND {column} IN ($clear_{field}, $masked_{field})", **forms)
    for field, value in (("model", where.model and plain_name(where.model)), ("tool", where.tool)):
        if value is not None:
            require(f"{engine.position(f'{field}_names', f'${field}')} > 0", **{field: storable(value)})
    if where.finding == "any":
        require("length(findings) > 0")
    elif where.finding is not None:
        require(f"{engine.position('findings', '$finding')} > 0", finding=where.finding)
    if where.needs_attention:
        require(NEEDS_ATTENTION)
    for name, comparison, amount, scale in (
        ("min_cost", f"{COST_IS_KNOWN} AND cost >=", where.min_cost, COST_UNITS_PER_USD),
        ("max_cost", f"{COST_IS_KNOWN} AND cost <=", where.max_cost, COST_UNITS_PER_USD),
        ("min_duration", "duration >=", where.min_duration_ms, 1e6),
        ("max_duration", "duration <=", where.max_duration_ms, 1e6),
    ):
        if amount is not None:
            require(f"{comparison} ${name}", **{name: _bounded(amount * scale)})
    if where.text:
        if len(where.text) > LONGEST_SEARCH:
            raise UserError(f"The text to search for is too long. Give at most {LONGEST_SEARCH} characters.")
        text = storable(where.text)
        forms = {"clear_text": as_searched(text), "masked_text": as_searched(masked("text", text))}
        # One name for each distinct form, so that the usual search scans once.
        names = {form: name for name, form in forms.items()}.values()
        found = " OR ".join(engine.contains("words", f"${name}") for name in names)
        first = _first_received(engine, so_far()) if parameters else 0
        pieces = f"pieces WHERE received >= $first_received AND ({found})"
        require(f"trace_id IN (SELECT trace_id FROM {pieces})", first_received=first, **forms)
    return so_far()


def _first_received(engine: Engine, runs: Selection) -> int:
    """Text lies in order of arrival, so a search of these runs can skip all that came before."""
    sql = f"SELECT min(received) FROM pieces WHERE trace_id IN (SELECT trace_id FROM {runs.source})"
    return engine.select(sql, runs.parameters)[0][0] or LARGEST_INT


def storable(text: str) -> str:
    """A command line can hold bytes that are no text; they match nothing."""
    return text.encode(errors="replace").decode()


def _bounded(number: float) -> int:
    return round(min(max(number, 0), LARGEST_INT))
