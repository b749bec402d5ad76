"""What a run said that it would do, held against what it did. Findings and live progress share this."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

_WORD = re.compile(r"[a-z0-9]+|[^\W_a-z0-9]")


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def is_named_in(name: str, planned_step: str) -> bool:
    """Whether "get_weather" is the planned step, or is mentioned in it, as in "Get weather for Oslo"."""
    if name == planned_step:
        return True
    return (
        not is_a_name(planned_step)
        and not (words := _words(name)).isspace()
        and words in _words(planned_step)
    )


def is_a_name(planned_step: str) -> bool:
    return re.fullmatch(r"[\w.:/-]+", planned_step, re.ASCII) is not None


def ticked_off(planned: Sequence[str], done: Counter[str]) -> list[bool]:
    """For each planned step, whether one of the steps in `done`, counted by name, carried it out."""
    left = done.copy()
    ticks = []
    for entry in planned:
        if left[entry] > 0 or is_a_name(entry):
            name = entry
        else:
            name = max((n for n in left if left[n] > 0 and is_named_in(n, entry)), key=len, default=entry)
        ticks.append(left[name] > 0)
        left[name] -= 1
    return ticks


def missing_tools(expected: Sequence[str], succeeded: Iterable[str], ordered: bool) -> list[str]:
    """The expected calls that were not made. In order, that is the first one missed and all after it."""
    if not ordered:
        return list((Counter(expected) - Counter(succeeded)).elements())
    calls = iter(succeeded)
    for position, name in enumerate(expected):
        if name not in calls:
            return list(expected[position:])
    return []
