"""The marks that stand for masked values: `[masked:RULE:fingerprint]`."""

import re

MARK_START = "[masked:"
MARK = re.compile(r"(\[masked:[A-Za-z0-9_-]{1,40})(?::[0-9a-f]{12})?\]")
MARK_BYTES = re.compile(MARK.pattern.encode())

# Stands for content that could not be masked, and so is not kept.
WITHHELD = "[masked:withheld]"


class Masked(str):
    """A value that is masked already, so that `Masker.span` need not scan it again."""

    __slots__ = ()


def has_mask(text: str) -> bool:
    return MARK_START in text and MARK.search(text) is not None


def without_fingerprints(text: str) -> str:
    """The text with each mark as `[masked:RULE]`, to compare values masked under different keys."""
    return MARK.sub(r"\1]", text) if MARK_START in text else text
