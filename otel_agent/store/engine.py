"""What the store needs from a database, and the few phrases of SQL that differ between databases."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from hashlib import blake2b
from itertools import islice
from typing import Any, TypeVar

from otel_agent.store.schema import Table

Row = Sequence[Any]
Parameters = Mapping[str, Any]
Item = TypeVar("Item")

LARGEST_INT = 2**63 - 1

# A list of ids travels as one bound parameter, which ClickHouse holds to 128 KiB.
IDS_PER_QUERY = 2_000


def digest_of(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest(), signed=True)


def key_of(trace_id: str) -> int:
    """A number that is quicker to scan for than the id, and spreads traces evenly over shards."""
    return digest_of(trace_id.encode())


def in_batches(items: Iterable[Item], size: int = IDS_PER_QUERY) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


class Engine(ABC):
    """Thread-safe. Any method raises `StoreUnavailable` while the database is down, and works again after.

    SQL names its parameters `$name`.
    """

    place: str  # for messages; never holds a password
    shared: bool  # whether other processes may be writing too
    current_runs: str  # the FROM clause that gives each run once

    @abstractmethod
    def select(self, sql: str, parameters: Parameters | None = None) -> Sequence[Row]: ...

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """Within it, this thread's selects see one state, if the database can offer that."""

    @abstractmethod
    def insert(self, table: Table, rows: Sequence[Row]) -> None:
        """Returns once the rows are committed."""

    @abstractmethod
    def put_runs(self, rows: Sequence[Row], replaced: Collection[str], spare_pieces: Collection[int]) -> None:
        """Write run rows over those of `replaced`. The pieces received at `spare_pieces` may be dropped."""

    @abstractmethod
    def set_mark(self, name: str, value: str) -> None: ...

    def mark(self, name: str) -> str | None:
        rows = self.select("SELECT value FROM marks WHERE name = $name ORDER BY written DESC", {"name": name})
        return rows[0][0] if rows else None

    @abstractmethod
    def has_tables(self) -> bool: ...

    @abstractmethod
    def create_tables(self) -> None: ...

    @abstractmethod
    def delete_traces(self, trace_ids: Collection[str]) -> None:
        """Delete their pieces, and then their runs."""

    @abstractmethod
    def compact(self) -> None:
        """Leave nothing on disk of what was deleted."""

    @abstractmethod
    def bytes_on_disk(self) -> int: ...

    @abstractmethod
    def tidy(self) -> None:
        """Upkeep for a quiet moment. Cheap when there is nothing to do."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def among(self, column: str, parameter: str) -> str:
        """A condition: `column` is in a bound list."""

    @abstractmethod
    def of_traces(self, trace_ids: Collection[str]) -> tuple[str, dict[str, Any]]:
        """A quick condition that holds for these traces, and very rarely for another."""

    @abstractmethod
    def spread(self, source: str, *lists: str, keep: str | None = None) -> str:
        """A subquery with a row for each position of the parallel `lists`, whose items keep their names."""

    @abstractmethod
    def position(self, items: str, item: str) -> str:
        """Counted from 1; zero or NULL if it is absent."""

    @abstractmethod
    def contains(self, text: str, part: str) -> str: ...

    @abstractmethod
    def total(self, integers: str) -> str:
        """A sum that cannot overflow."""

    @abstractmethod
    def percentiles(self, values: str) -> str:
        """The exact 50th, 95th and 99th, interpolated, as a list."""
