"""A guard's settings, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass

_WHOLE_NUMBERS = ("max_steps", "max_repeats", "max_tokens")
_AMOUNTS = ("max_cost", "max_duration", "step_timeout")
_ABOVE_ZERO = ("max_repeats", "step_timeout")


@dataclass(frozen=True)
class Limits:
    max_steps: int | None
    max_calls: Mapping[str, int]
    max_repeats: int | None
    allow_repeats: frozenset[str]
    max_tokens: int | None
    max_cost: float | None
    max_duration: float | None
    step_timeout: float | None
    same_thread: frozenset[str]
    warn_only: bool

    def __post_init__(self) -> None:
        for name in (*_WHOLE_NUMBERS, *_AMOUNTS):
            if (value := getattr(self, name)) is not None:
                _check(name, value, is_whole=name in _WHOLE_NUMBERS)
        for tool, value in self.max_calls.items():
            _check(f"max_calls[{tool!r}]", value, is_whole=True)


def _check(name: str, value: object, is_whole: bool) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} is {value!r}; give a number, or None for no limit.")
    least = "above 0" if name in _ABOVE_ZERO else "0 or more"
    if not 0 <= value < float("inf") or (value == 0 and name in _ABOVE_ZERO) or (is_whole and value % 1):
        raise ValueError(
            f"{name} is {value!r}; give a {'whole ' * is_whole}number, {least}, or None for no limit."
        )
