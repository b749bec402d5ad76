"""Figures and users' text as people read them, the same in findings, the terminal and the dashboard."""

import re
from collections.abc import Iterable
from math import floor, log10

UNKNOWN = "unknown"

# Control characters (escape sequences start with one), characters that reorder or break a line, and
# surrogates, which cannot be encoded. Joiners stay: emoji and Persian need them.
_UNSAFE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f\ud800-\udfff]"
)
_LINE_SPACE = re.compile(r"[ \t\r\n]{2,}|[\t\r\n]")


def money(usd: float | None, signed: bool = False) -> str:
    """Such as $12.40, $0.052 or $0.00031: a small cost keeps two figures, so that it never reads as free."""
    if usd is None:
        return UNKNOWN
    size = abs(usd)
    if size == 0:
        return "$0"
    sign = _sign(usd, signed)
    if size < 1e-6:
        return f"{sign}<$0.000001"
    decimals = 2 if size >= 0.0995 else min(6, 1 - floor(log10(float(f"{size:.1e}"))))
    return f"{sign}${size:,.{decimals}f}"


def cost(usd: float | None, unpriced_calls: int = 0) -> str:
    """A total, marked as a lower bound ($0.42+) when some of its calls have no price."""
    return money(usd) + ("+" if unpriced_calls and usd is not None else "")


def duration(ms: float | None, signed: bool = False) -> str:
    """Such as 0.42 ms, 830 ms, 2.95 s, 4m 05s, 3h 02m or 2d 04h."""
    if ms is None:
        return UNKNOWN
    sign, size = _sign(ms, signed), abs(ms)
    if size == 0:
        return "0 ms"
    if size < 999.5:
        return f"{sign}{size:.{2 if size < 0.995 else 1 if size < 9.95 else 0}f} ms"
    if size < 59_950:
        return f"{sign}{size / 1000:.{2 if size < 9995 else 1}f} s"
    minutes, seconds = divmod(round(size / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{sign}{days:,}d {hours:02}h"
    return f"{sign}{hours}h {minutes:02}m" if hours else f"{sign}{minutes}m {seconds:02}s"


def tokens(number: float | None) -> str:
    """Such as 820, 48,213, 482k or 1.24M. Exact below 100,000."""
    if number is None:
        return UNKNOWN
    if abs(number) < 100_000:
        return f"{number:,.0f}"
    for unit, suffix in ((1e3, "k"), (1e6, "M"), (1e9, "B")):
        if abs(number) < 999.5 * unit:
            return f"{number / unit:.3g}{suffix}"
    return f"{number / 1e9:,.0f}B"


def percent(share: float | None) -> str:
    """A share of one. Only none reads as 0%, and only all as 100%."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def plural(number: int, noun: str, nouns: str | None = None) -> str:
    """Such as "1 step" or "1,200 steps". Give `nouns` where adding an s is wrong."""
    return f"{number:,} {noun if abs(number) == 1 else nouns or noun + 's'}"


def listed(names: Iterable[str]) -> str:
    """Such as "a, b and c": each name once, and only the first few."""
    distinct = list(dict.fromkeys(names))
    shown = [safe_line(name, 60) for name in distinct[:4]]
    if len(distinct) > len(shown):
        shown.append(f"{len(distinct) - len(shown):,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def error_text(error_type: str | None, message: str | None) -> str:
    """Such as "KeyError: 'city'". Some emitters' messages start with the type already."""
    if error_type and message and not message.startswith(error_type):
        return f"{error_type}: {message}"
    return message or error_type or ""


def safe_text(text: str) -> str:
    """Text that cannot act on a terminal. Lines stay, and other control characters are spelled out."""
    return _UNSAFE.sub(_spelled_out, text.replace("\r\n", "\n").replace("\t", "    "))


def safe_line(text: str, limit: int | None = None) -> str:
    """`safe_text` on one line, and cut with an ellipsis if it has more than `limit` characters."""
    if limit is not None:
        text = shorten(text, limit)
    if text.isprintable():
        return text
    line = _UNSAFE.sub(_spelled_out, _LINE_SPACE.sub(" ", text))
    return line if limit is None else shorten(line, limit)


def safe_json(encoded: str) -> str:
    """The same JSON value, with the characters that could act on a terminal written as escapes."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - 1, 0)] + "…"


def _spelled_out(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def _sign(number: float, signed: bool) -> str:
    return "-" if number < 0 else "+" if signed else ""
