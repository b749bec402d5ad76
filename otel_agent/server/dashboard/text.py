"""Trace content as HTML. It is always escaped: the only markup is what is added here around it."""

import re
from datetime import UTC, datetime
from typing import Any

import msgspec
from markupsafe import Markup, escape

from otel_agent.analysis import wording
from otel_agent.privacy.marks import MARK

LONGEST_SHOWN = 60_000
_LONGEST_COLOURED = 20_000
_ONE_LINE_JSON = 60

_HAN = re.compile(r"[\u3400-\u9fff]")
_KANA = re.compile(r"[\u3041-\u30fa]")
_HANGUL = re.compile(r"[\uac00-\ud7a3]")
_JSON_TOKEN = re.compile(
    r'(?P<key>"(?:[^"\\]|\\.)*+"(?=:))|(?P<string>"(?:[^"\\]|\\.)*+")|(?P<atom>-?\d[\d.eE+-]*|true|false|null)'
)
# What a browser without the script shows. With it, times are in the viewer's zone.
_TIME_FORMS = {"clock": "%H:%M:%S UTC", "hour": "%H:%M UTC", "day": "%b %d"}


def language_of(text: str) -> str | None:
    """Chinese, Japanese and Korean draw shared characters differently, so a browser has to be told which."""
    if text.isascii():
        return None
    sample = text[:2_000]
    if _KANA.search(sample):
        return "ja"
    if _HANGUL.search(sample):
        return "ko"
    if not (han := "".join(_HAN.findall(sample))):
        return None
    is_traditional = len(han.encode("big5", "ignore")) > len(han.encode("gb2312", "ignore"))
    return "zh-Hant" if is_traditional else "zh-Hans"


def line(text: object, limit: int = 200) -> Markup:
    """A name or a remark, which cannot turn the direction of the text around it."""
    shown = wording.safe_line(str(text), limit)
    return _element("bdi", "", shown, _with_masks(shown))


def prose(value: Any) -> Markup:
    """A text with its lines kept, or any other value as JSON."""
    if not isinstance(value, str):
        return as_json(value)
    shown = wording.safe_text(value[:LONGEST_SHOWN]).strip("\n")
    return _element("div", ' class="prose" dir="auto"', shown, _with_masks(shown)) + _rest(value)


def as_json(value: Any) -> Markup:
    try:
        encoded = msgspec.json.encode(value)
        if len(encoded) <= LONGEST_SHOWN:  # indenting makes deep nesting far longer
            encoded = msgspec.json.format(encoded, indent=2 if len(encoded) > _ONE_LINE_JSON else 0)
    except RecursionError:
        return Markup('<p class="aside">This is nested too deeply to show. The run\'s download has it.</p>')
    whole = encoded.decode()
    shown = wording.safe_text(whole[:LONGEST_SHOWN])
    inner = _coloured(shown) if len(shown) <= _LONGEST_COLOURED else _with_masks(shown)
    return _element("div", ' class="prose code"', shown, inner) + _rest(whole)


def moment(nanoseconds: int, form: str = "full") -> Markup:
    """`form` is one of the script's: full, ago, minute, day, hour or clock."""
    when = datetime.fromtimestamp(nanoseconds // 10**6 / 1e3, UTC)
    return Markup('<time datetime="{}" data-form="{}">{}</time>').format(
        when.isoformat(timespec="milliseconds"),
        form,
        when.strftime(_TIME_FORMS.get(form, "%b %d, %H:%M UTC")),
    )


def _element(tag: str, attributes: str, text: str, inner: Markup) -> Markup:
    if language := language_of(text):
        attributes += f' lang="{language}"'
    return Markup(f"<{tag}{attributes}>{inner}</{tag}>")


def _with_masks(text: str) -> Markup:
    # A mark holds nothing that escaping changes.
    return Markup(MARK.sub(r'<mark title="Masked before it was stored">\g<0></mark>', str(escape(text))))


def _coloured(encoded: str) -> Markup:
    pieces, done = [], 0
    for token in _JSON_TOKEN.finditer(encoded):
        pieces.append(f'{escape(encoded[done : token.start()])}<span class="{token.lastgroup}">')
        pieces.append(f"{_with_masks(token[0])}</span>")
        done = token.end()
    return Markup("".join(pieces)) + encoded[done:]


def _rest(whole: str) -> Markup:
    if len(whole) <= LONGEST_SHOWN:
        return Markup()
    left_out = wording.plural(len(whole) - LONGEST_SHOWN, "more character")
    return Markup('<p class="aside">… and {}, which the step\'s JSON has.</p>').format(left_out)
