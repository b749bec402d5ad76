"""Masks a growing history once. Each model call is given all that the one before was, and a little more."""

import os
from collections import deque
from contextlib import suppress
from typing import Any

import msgspec

from otel_agent.privacy.masker import Masker

SMALLEST_BYTES = 2048
_LARGEST_BYTES = 2 << 20
_MOST_REMEMBERED = 16
_DEEPEST = 3

# Holds a history's place while what surrounds it is masked. Like a history, it is too long to be
# passed over as harmless, so a field that would hide the one hides the other. Inside a secret field's
# schema only samples are hidden, so it holds one.
_STAND_IN = '[{"default":{"' + "".join("gijkmnqz"[byte % 8] for byte in os.urandom(200)) + '":null}}]'
_RAW_STAND_IN = msgspec.Raw(_STAND_IN)

_encode = msgspec.json.Encoder().encode


class Histories:
    """Gives what `masker.json` would, since no rule reads across the end of an object in a list."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._recent: deque[tuple[bytes, str]] = deque(maxlen=_MOST_REMEMBERED)  # as given, and masked

    def masked_json(self, plain: Any) -> str | None:
        """None if `plain` is better masked whole. Raises UnicodeEncodeError for half an emoji."""
        histories: list[bytes] = []
        outline = _without_histories(plain, histories, _DEEPEST)
        if not histories:
            return None
        first, *others = self._masker.json(_encode(outline)).split(_STAND_IN)
        if len(others) != len(histories):
            return None
        pieces = [first]
        for history, after in zip(histories, others, strict=True):
            pieces += (self._masked(history), after)
        return "".join(pieces)

    def _masked(self, history: bytes) -> str:
        for known in reversed(self._recent.copy()):
            given, masked = known
            if history == given:
                return masked
            if history[len(given) - 1 : len(given)] == b"," and history.startswith(memoryview(given)[:-1]):
                added = self._masker.json(b"[" + history[len(given) :])
                if not added.startswith("["):  # withheld
                    return added
                masked = f"{masked[:-1]},{added[1:]}"
                with suppress(ValueError):  # another thread was first
                    self._recent.remove(known)
                break
        else:
            masked = self._masker.json(history)
        if len(history) <= _LARGEST_BYTES and masked.endswith("]"):
            self._recent.append((history, masked))
        return masked


def _without_histories(plain: Any, histories: list[bytes], depth: int) -> Any:
    """A copy in which each long list that ends in an object has moved, encoded, to `histories`."""
    if type(plain) is dict and depth:
        return {key: _without_histories(value, histories, depth - 1) for key, value in plain.items()}
    if type(plain) is list and plain and type(plain[-1]) is dict:
        encoded = _encode(plain)
        if len(encoded) >= SMALLEST_BYTES:
            histories.append(encoded)
            return _RAW_STAND_IN
    return plain
