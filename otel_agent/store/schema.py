"""The tables, described once for both engines.

`pieces` holds what was received. `runs` is derived from it, and can always be derived again.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from otel_agent.faults import UserError

if TYPE_CHECKING:
    from otel_agent.store.engine import Engine

SCHEMA_VERSION = 1
VERSION_MARK = "schema_version"

# Each entry brings a store from the version that is its key to the next, and is safe to repeat.
MIGRATIONS: dict[int, Callable[["Engine"], None]] = {}

ColumnType = Literal["int", "text", "prose", "bytes", "int[]", "float[]", "text[]", "int[][]"]


class Table(NamedTuple):
    name: str
    columns: dict[str, ColumnType]


# The spans of one trace that arrived together. A piece with much text to search takes several rows.
PIECES = Table(
    "pieces",
    {
        "trace_key": "int",
        "trace_id": "text",
        "digest": "int",
        "part": "int",
        "received": "int",  # nanoseconds since the epoch; no two pieces from one process share it
        "spans": "int",
        "payload": "bytes",  # in part 0
        "words": "prose",
    },
)

# Summed over a run's model calls: once for the run, and once for each model as `model_<name>`.
MEASURES = (
    "calls",
    "metered_calls",  # those that said what they used
    "priced_calls",
    "unpriced_calls",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "cost",
)

# Money is a whole number, so that a sum does not depend on the order of its terms.
COST_UNITS_PER_USD = 10**12

# One row holds everything about a run, so replacing it is atomic on either engine and no query joins.
RUNS = Table(
    "runs",
    {
        "trace_key": "int",
        "trace_id": "text",
        "pieces": "int",  # how many it was derived from
        "analysed": "int",  # when
        "latest": "int",  # not before `start`, nor before any earlier version's `latest`
        "rules": "text",  # the versions of the analysis and of the prices
        "start": "int",
        "duration": "int",
        "service": "text",  # these four are empty if unknown
        "agent": "text",
        "session": "text",
        "user_id": "text",
        "outcome": "text",
        "spans": "int",
        "steps": "int",
        "findings": "text[]",
        "live_writers": "text[]",
        "healthy": "int",
        "profile": "text",  # of a healthy run: what baselines are made from
        "departures": "text",  # how it is unusual
        "summary": "bytes",
        "nodes": "bytes",
        "score_names": "text[]",
        "score_counts": "int[]",  # 1 for a score with a number, else 0
        "score_values": "float[]",
        "tool_names": "text[]",
        "tool_calls": "int[]",
        "tool_errors": "int[]",
        "tool_successes": "int[]",
        "tool_durations": "int[][]",
        "model_names": "text[]",
        "model_errors": "int[]",
        "model_durations": "int[][]",
        **{f"model_{name}": "int[]" for name in MEASURES},
        **dict.fromkeys(MEASURES, "int"),
    },
)

PRUNED = Table("pruned", {"trace_key": "int", "trace_id": "text"})

MARKS = Table("marks", {"name": "text", "value": "text", "written": "int"})

TABLES = (MARKS, PIECES, RUNS, PRUNED)


class NewerStore(UserError):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"The store at {place} was written by a newer otel-agent and has been left untouched. "
            "Upgrade otel-agent to open it."
        )


def bring_up_to_date(engine: "Engine") -> None:
    """Create or migrate the tables. A newer store is refused before anything is written."""
    found = engine.mark(VERSION_MARK) if engine.has_tables() else None
    if found is None:
        engine.create_tables()
        engine.set_mark(VERSION_MARK, str(SCHEMA_VERSION))
        return
    if int(found) > SCHEMA_VERSION:
        raise NewerStore(engine.place)
    for version in range(int(found), SCHEMA_VERSION):
        MIGRATIONS[version](engine)
        engine.set_mark(VERSION_MARK, str(version + 1))
