"""The difference between two texts, short enough to read."""

from itertools import zip_longest

from otel_agent.analysis.align import align, gaps
from otel_agent.analysis.wording import plural, shorten

_CONTEXT_LINES = 2
_MOST_LINES = 60
_WIDEST = 240
_LEAD_IN = 60  # characters of a long line kept before its first difference


def changed_lines(old: str, new: str) -> list[str]:
    """A unified diff without headers: each line starts with "-", "+" or " "."""
    a, b = old.split("\n") if old else [], new.split("\n") if new else []
    lines: list[str] = []
    shown_to = 0
    hunks = [(xs, ys) for xs, ys in gaps(align(a, b), range(len(a)), range(len(b))) if xs or ys]
    for number, (xs, ys) in enumerate(hunks):
        if len(lines) > _MOST_LINES:
            return [*lines, f" … and {plural(len(hunks) - number, 'more change')}"]
        context_from = max(shown_to, xs.start - _CONTEXT_LINES)
        if context_from > shown_to:
            lines.append(" …")
        lines += _marked(" ", a[context_from : xs.start])
        removed, added = a[xs.start : xs.stop], b[ys.start : ys.stop]
        for index, (was, now) in enumerate(zip(removed[:_MOST_LINES], added, strict=False)):
            if max(len(was), len(now)) > _WIDEST and (skip := _shared_start(was, now) - _LEAD_IN) > 0:
                removed[index], added[index] = "…" + was[skip:], "…" + now[skip:]
        lines += _marked("-", removed) + _marked("+", added)
        next_change = hunks[number + 1][0].start if number + 1 < len(hunks) else len(a)
        shown_to = min(xs.stop + _CONTEXT_LINES, next_change)
        lines += _marked(" ", a[xs.stop : shown_to])
    return lines


def _marked(sign: str, lines: list[str]) -> list[str]:
    shown = [sign + shorten(line, _WIDEST) for line in lines[: _MOST_LINES // 2]]
    if len(lines) > len(shown):
        shown.append(f"{sign}… and {plural(len(lines) - len(shown), 'more line')}")
    return shown


def _shared_start(a: str, b: str) -> int:
    return next((index for index, (x, y) in enumerate(zip_longest(a, b)) if x != y), len(a))
