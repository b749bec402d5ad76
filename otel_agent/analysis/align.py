"""Lines two sequences up, in time close to their length even when they are mostly repeats.

`difflib` takes quadratic time on repeats, or else discards them as junk, and a looping run is all repeats.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

Match = tuple[int, int]

# Up to this many insertions and deletions in a stretch, the alignment is the shortest possible.
_MOST_EDITS = 200
_EDITS_AT_A_TIME = 40  # past that, each stretch is aligned piece by piece

_Runs = tuple[range, int, "_Runs"] | None  # matching indexes of `a`, their diagonal, and the runs before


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
    found, xs, ys = _fewest_edits(rest_of_a, rest_of_b, range(len(left)), range(len(right)), _MOST_EDITS)
    if xs or ys:
        found = _by_anchors(rest_of_a, rest_of_b)
    return matches + [(left[x], right[y]) for x, y in found]


def gaps(matches: list[Match], xs: range, ys: range) -> Iterator[tuple[range, range]]:
    """What is unmatched on each side before each match, and after the last."""
    x_from, y_from = xs.start, ys.start
    for x, y in [*matches, (xs.stop, ys.stop)]:
        yield range(x_from, x), range(y_from, y)
        x_from, y_from = x + 1, y + 1


def _fewest_edits(
    a: Sequence[Hashable], b: Sequence[Hashable], xs: range, ys: range, most_edits: int
) -> tuple[list[Match], range, range]:
    """Myers' algorithm, as far as `most_edits` take it. Returns the matches and what is left over."""
    first_diagonal = xs.start - ys.start
    # For each diagonal, x - y: how far along `a` its best path reaches, and that path's matches.
    paths: dict[int, tuple[int, _Runs]] = {first_diagonal + 1: (xs.start, None)}
    furthest, best = -1, first_diagonal
    for edits in range(most_edits + 1):
        lowest, highest = first_diagonal - edits, first_diagonal + edits
        for diagonal in range(lowest, highest + 1, 2):
            if diagonal == lowest or (
                diagonal != highest and paths[diagonal - 1][0] < paths[diagonal + 1][0]
            ):
                x, runs = paths[diagonal + 1]
            else:
                x, runs = paths[diagonal - 1]
                x += 1
            first = x
            stop = min(xs.stop, ys.stop + diagonal)
            while x < stop and a[x] == b[x - diagonal]:
                x += 1
            if x > first:
                runs = (range(first, x), diagonal, runs)
            paths[diagonal] = (x, runs)
            reach = min(x, xs.stop) + min(x - diagonal, ys.stop)
            if reach == xs.stop + ys.stop:
                return _unrolled(runs), range(0), range(0)
            if reach > furthest:
                furthest, best = reach, diagonal
    x, runs = paths[best]
    return _unrolled(runs), range(x, xs.stop), range(x - best, ys.stop)


def _unrolled(runs: _Runs) -> list[Match]:
    matches: list[Match] = []
    while runs is not None:
        indexes, diagonal, runs = runs
        matches += ((x, x - diagonal) for x in reversed(indexes))
    return matches[::-1]


def _by_anchors(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Match]:
    """Anchor on the items that each side has once, then align what lies between."""
    in_a, in_b = Counter(a), Counter(b)
    place = {item: y for y, item in enumerate(b) if in_a[item] == in_b[item] == 1}
    anchors = _longest_rising([(x, place[item]) for x, item in enumerate(a) if item in place])
    matches = list(anchors)
    for xs, ys in gaps(anchors, range(len(a)), range(len(b))):
        while xs and ys:
            found, xs, ys = _fewest_edits(a, b, xs, ys, _EDITS_AT_A_TIME)
            matches += found
    return sorted(matches)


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
