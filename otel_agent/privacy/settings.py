"""What users can say about masking, and about how much is recorded."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from otel_agent.faults import UserError, warn_once

CAPTURE_VARIABLE = "OTEL_AGENT_CAPTURE_CONTENT"
GENAI_CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

Pattern = str | re.Pattern[str]


@dataclass(frozen=True, init=False)
class Masking:
    """Additions to, and exceptions from, the masking that is always on.

    patterns: regular expressions to mask, as a list or by rule name.
    fields: names of further fields whose values are masked.
    allow: field names and exact values that are not to be masked, or compiled patterns of such values.
    hook: is given each text after the rules have run, and returns the text to keep.
    """

    patterns: tuple[tuple[str, re.Pattern[str]], ...]
    fields: tuple[str, ...]
    allow: tuple[Pattern, ...]
    hook: Callable[[str], str] | None

    def __init__(
        self,
        patterns: Mapping[str, Pattern] | Iterable[Pattern] | Pattern = (),
        fields: Iterable[str] = (),
        allow: Iterable[Pattern] | Pattern = (),
        hook: Callable[[str], str] | None = None,
    ) -> None:
        if hook is not None and not callable(hook):
            raise UserError("Masking's hook must be a function that takes a text and returns a text.")
        named = (
            patterns.items() if isinstance(patterns, Mapping) else [("custom", p) for p in _many(patterns)]
        )
        object.__setattr__(self, "patterns", tuple(_compile(name, pattern) for name, pattern in named))
        object.__setattr__(self, "fields", _many(fields))
        object.__setattr__(self, "allow", _many(allow))
        object.__setattr__(self, "hook", hook)
        for field in self.fields:
            if not isinstance(field, str) or not any(letter.isalnum() for letter in field):
                raise UserError(f"Masking's field {field!r} is not a name. Give names such as 'salary'.")


def _many(given: Iterable[Pattern] | Pattern) -> tuple[Pattern, ...]:
    items = (given,) if isinstance(given, str | re.Pattern) else tuple(given)
    for item in items:
        if not isinstance(item.pattern if isinstance(item, re.Pattern) else item, str):
            raise UserError(f"Masking takes texts and compiled text patterns, not {type(item).__name__}.")
    return items


def _compile(name: str, pattern: Pattern) -> tuple[str, re.Pattern[str]]:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", name):
        raise UserError(f"Masking rule name {name!r} must be 1 to 40 ASCII letters, digits, '_' or '-'.")
    try:
        return name, re.compile(pattern)
    except re.error as error:
        # The pattern is not quoted: it may spell out the very secret that it is meant to hide.
        raise UserError(f"Masking pattern {name!r} is not a regular expression: {error}. Fix it.") from None


def content_capture_enabled(explicit: bool | None = None) -> bool:
    """Whether arguments, results, messages and exception text are recorded. An argument beats variables."""
    if explicit is not None:
        return explicit
    if os.environ.get(GENAI_CAPTURE_VARIABLE, "").strip().lower() in ("no_content", "false"):
        return False
    ours = os.environ.get(CAPTURE_VARIABLE, "").strip().lower()
    if ours in ("", "true", "1", "yes", "on"):
        return True
    if ours not in ("false", "0", "no", "off"):
        message = "%s is %r, so no content is recorded. Set it to true or false."
        warn_once(CAPTURE_VARIABLE, message, CAPTURE_VARIABLE, ours)
    return False


def recording_enabled() -> bool:
    return os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() != "true"
