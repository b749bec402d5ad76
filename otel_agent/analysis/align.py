"""Lines two sequences up, in time close to their length even when they are mostly repeats.

`difflib` takes quadratic time on repeats, or else discards them as junk, and a looping run is all repeats.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

Match = tuple[int, int]

# Up to this many insertions and deletions in a stretch, the alignment is the shortest possible.
_MOST_EDITS = 200


def align(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Match]:
    """Pairs of indexes of equal items, rising on both sides."""
    start = 0
    while start < len(a) and start < len(b) and a[start] == b[start]:
        start += 1
    matches = [(index, index) for index in range(start)]
    shared = set(a[start:]) & set(b[start:])
    left = [index for index in range(start, len(a)) if a[index] in shared]
    right = [index for index in range(start, len(b)) if b[index] in shared]
    rest_of_a, rest_of_b = [a[index] for index in left], [b[index] for index in right]
    found = _fewest_edits(rest_of_a, rest_of_b)
    if found is None:
        found = _by_occurrence(rest_of_a, rest_of_b)
    return matches + [(left[x], right[y]) for x, y in found]


def gaps(matches: list[Match], xs: range, ys: range) -> Iterator[tuple[range, range]]:
    """What is unmatched on each side before each match, and after the last."""
    x_from, y_from = xs.start, ys.start
    for x, y in [*matches, (xs.stop, ys.stop)]:
        yield range(x_from, x), range(y_from, y)
        x_from, y_from = x + 1, y + 1


def _fewest_edits(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Match] | None:
    """Myers' algorithm, or None where it would be slow."""
    steps_left = 20 * (len(a) + len(b)) + _MOST_EDITS**2
    # For each diagonal: how far along `a` its best path reaches, and that path's runs of matches.
    paths: dict[int, tuple[int, _Runs]] = {1: (0, None)}
    for edits in range(_MOST_EDITS + 1):
        for diagonal in range(-edits, edits + 1, 2):
            if diagonal == -edits or (diagonal != edits and paths[diagonal - 1][0] < paths[diagonal + 1][0]):
                x, runs = paths[diagonal + 1]
            else:
                x, runs = paths[diagonal - 1]
                x += 1
            first = x
            while x < len(a) and x - diagonal < len(b) and a[x] == b[x - diagonal]:
                x += 1
            if x > first:
                runs = (range(first, x), diagonal, runs)
                steps_left -= x - first
            if x >= len(a) and x - diagonal >= len(b):
                return _unrolled(runs)
            paths[diagonal] = (x, runs)
        if steps_left < 0:
            break
    return None


_Runs = tuple[range, int, "_Runs"] | None


def _unrolled(runs: _Runs) -> list[Match]:
    matches: list[Match] = []
    while runs is not None:
        indexes, diagonal, runs = runs
        matches += ((x, x - diagonal) for x in reversed(indexes))
    return matches[::-1]


def _by_occurrence(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Match]:
    """Anchor on the items that each side has once, then match the rest between the anchors in turn."""
    in_a, in_b = Counter(a), Counter(b)
    place = {item: y for y, item in enumerate(b) if in_a[item] == in_b[item] == 1}
    anchors = _longest_rising([(x, place[item]) for x, item in enumerate(a) if item in place])
    between = gaps(anchors, range(len(a)), range(len(b)))
    return sorted(anchors + [match for xs, ys in between for match in _nearest_first(a, b, xs, ys)])


def _longest_rising(pairs: list[Match]) -> list[Match]:
    tails: list[int] = []
    lengths = []
    for _, y in pairs:
        length = bisect_left(tails, y)
        tails[length : length + 1] = [y]
        lengths.append(length)
    rising: list[Match] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tails) - len(rising) - 1:
            rising.append(pair)
    return rising[::-1]


def _nearest_first(a: Sequence[Hashable], b: Sequence[Hashable], xs: range, ys: range) -> list[Match]:
    """Walk both sides, and at each difference look ahead on both for the nearest item that they share."""
    matches = []
    x, y = xs.start, ys.start
    passed_in_a: dict[Hashable, int] = {}
    passed_in_b: dict[Hashable, int] = {}
    while x < xs.stop or y < ys.stop:
        if x < xs.stop:
            passed_in_a.setdefault(a[x], x)
        if y < ys.stop:
            passed_in_b.setdefault(b[y], y)
        if x < xs.stop and a[x] in passed_in_b:
            y = passed_in_b[a[x]]
        elif y < ys.stop and b[y] in passed_in_a:
            x = passed_in_a[b[y]]
        else:
            x, y = x + 1, y + 1
            continue
        matches.append((x, y))
        passed_in_a.clear()
        passed_in_b.clear()
        x, y = x + 1, y + 1
    return matches
