"""Output that arrives in pieces, from a generator or a stream."""

from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from typing import Any

from otel_agent.privacy.masker import Masker
from otel_agent.spans.unicode import valid_text
from otel_agent.tracing.values.walker import Shape, Walker, add_run

_Spot = tuple[Any, Any]  # a container, and the key or index of a text in it
_LONGEST_TUPLE = 4


class Pieces:
    def __init__(self, masker: Masker, max_bytes: int) -> None:
        self._masker = masker
        self._walker = Walker(max_bytes, masker.text)
        self._items: list[Any] = []
        self._runs: list[list[Any]] = []
        self._dropped = 0

    def add(self, item: object) -> Any:
        """Return the item as plain data, or None once there is no room left for it."""
        walker = self._walker
        if walker.room < 0:
            self._dropped += 1
            return None
        plain = walker.plain(item)
        if walker.shape is not None:
            add_run(self._runs, len(self._items), walker.shape)
        self._items.append(plain)
        return plain

    def gathered(self) -> tuple[list[Any], Shape, bool]:
        """The items, their shape, and whether they are whole."""
        threads: dict[tuple[Any, ...], list[_Spot]] = defaultdict(list)
        for index in range(len(self._items)):
            _find_texts(self._items, index, (), threads)
        for spots in threads.values():
            runs = _growing_runs(spots)
            for run in runs:
                if len(run) > 2 or len(run) == len(spots) == 2:
                    self._mask_snapshots(run)
            if len(runs) > 1 or len(spots) == 2:
                self._mask_across(spots)
        rest = [f"…[cut: {self._dropped} more items]"] if self._dropped else []
        return self._items + rest, ["", self._runs] if self._runs else None, self._walker.whole and not rest

    def _mask_snapshots(self, spots: list[_Spot]) -> None:
        """Each text is the stream so far, and may end in half of what the last one shows to be a secret."""
        (first, first_key), (last, last_key) = spots[0], spots[-1]
        if first[first_key] == last[last_key]:
            return
        hits = self._masker.hits(valid_text(last[last_key]))
        for container, key in spots[:-1] if hits else ():  # the last may go on in another piece
            text, at = valid_text(container[key]), 0
            parts: list[str] = []
            for start, end, mark in hits:
                if start >= len(text):
                    break
                parts += (text[at:start], mark)
                at = end
            container[key] = "".join((*parts, text[at:]))

    def _mask_across(self, spots: list[_Spot]) -> None:
        """Mask what only shows when the pieces are joined: a model sends a key a few letters at a time."""
        texts = [valid_text(container[key]) for container, key in spots]
        starts = [0, *accumulate(map(len, texts))]
        for start, end, mark in reversed(self._masker.hits("".join(texts))):
            first, last = bisect_right(starts, start) - 1, bisect_right(starts, end - 1) - 1
            touched = range(first, last + 1)
            # A list of separate addresses also joins up into one; each is masked by itself later.
            parts = ((texts[index], start - starts[index], end - starts[index]) for index in touched)
            if last > first and all(self._is_masked_alone(*part) for part in parts):
                continue
            for index in touched:
                head = texts[index][: start - starts[index]] + mark if index == first else ""
                texts[index] = head + (texts[index][end - starts[index] :] if index == last else "")
                container, key = spots[index]
                container[key] = texts[index]

    def _is_masked_alone(self, text: str, start: int, end: int) -> bool:
        return any(
            hit[0] <= max(start, 0) and hit[1] >= min(end, len(text)) for hit in self._masker.hits(text)
        )


def _growing_runs(spots: list[_Spot]) -> list[list[_Spot]]:
    """The spots in groups, in which each text starts with the one before."""
    runs: list[list[_Spot]] = []
    before = None
    for container, key in spots:
        if before is None or not container[key].startswith(before):
            runs.append([])
        runs[-1].append((container, key))
        before = container[key]
    return runs


def _find_texts(
    container: Any, key: Any, path: tuple[Any, ...], threads: dict[tuple[Any, ...], list[_Spot]]
) -> None:
    value = container[key]
    if type(value) is str:
        threads[path].append((container, key))
    elif type(value) is dict:
        # Parallel choices and tool calls take turns in one stream, told apart by their index.
        path = (*path, value["index"]) if type(value.get("index")) is int else path
        for name in value:
            _find_texts(value, name, (*path, name), threads)
    elif type(value) is list:
        for index in range(len(value)):
            # In pairs such as ("text", piece), it is the texts in one position that join up.
            if 1 < len(value) <= _LONGEST_TUPLE and type(value[index]) is str:
                threads[*path, None, index].append((value, index))
            _find_texts(value, index, path, threads)
