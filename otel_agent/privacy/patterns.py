"""The values that are known by their shape. The expressions are RE2's, so no text makes them slow."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from otel_agent.privacy import checks
from otel_agent.privacy.expressions import BLANK, ESCAPE, QUOTE, any_spelling


class Shape(NamedTuple):
    """The expression's one group is the value. RE2 cannot look around, so the rest is its surroundings.

    A `hint` is a short part of every match. It stands in for the expression in the pass that all text
    takes, where one that stays undecided over many bytes would multiply the automaton's states.
    """

    rule: str
    expression: str
    check: Callable[[bytes], object] | None = None
    is_number: bool = False
    hint: str = ""


_WORD_START = rf"(?:{ESCAPE}|^|[^A-Za-z0-9])"
# Digits that go on with a point, dash or underscore are part of a decimal, a UUID or some other id.
_NUMBER_START = rf"(?:(?:{ESCAPE}|^)[.-]?|[^\w.-]|[^0-9]\.|\W-)"
_NUMBER_END = r"(?:$|[^\w.-]|-(?:$|\W)|\.(?:$|[^0-9])|x\d+(?:$|[^\w]))"

_PROVIDER_KEYS = "|".join(
    (
        r"[sr]k[-_][\w-]{16,}",  # OpenAI, Anthropic, DeepSeek, Stripe and many more
        r"(?:gsk_|xai-|pplx-|hf_|r8_|fw_|lsv2_|pcsk_|tvly-|nvapi-|csk-|whsec_|sbp_|dop_v1_)[\w-]{20,}",
        r"(?:gh[pousr]_|github_pat_|glpat-|npm_|pypi-Ag|dckr_pat_|shp(?:at|ss)_|ntn_|lin_api_)[\w-]{20,}",
        r"(?:AIza|GOCSPX-|ATATT|ABSK)[\w=-]{20,}",
        r"(?:ya29|SG|hvs)\.[\w-]{16}[\w.-]*\w",
        r"sk\.eyJ[\w.-]{16,}|(?:key-|secret_)[A-Za-z0-9]{32,}",
        r"(?:xox[a-z]|xapp)-[\w-]{10,}",
    )
)
_CLOUD_KEYS = r"(?:AKIA|ASIA)[A-Z0-9]{16}|(?:LTAI|AKID)[A-Za-z0-9]{12,}|dapi[0-9a-f]{32}"
_PEM_LABEL = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_ACCENTED = r"[\xc3-\xc5][\x80-\xbf]|\\+u0(?:0[c-f]|1[0-7])[0-9a-f]"
_AT = any_spelling("@|%40|＠")
_OPTIONS = r"(?: [\w=.:/-]+)*?"
_WIDE_DIGIT = r"(?:\xef\xbc[\x90-\x99]|\\+u[fF]{2}1\d)"

_PHONES = "|".join(
    (
        r"(?:(?:00)?86[ -]?)?1[3-9]\d(?:\d{8}|[ -]\d{4}[ -]?\d{4})",  # mainland China, mobile
        r"(?:0|(?:00)?886[ -]?)9\d\d[ -]?\d{3}[ -]?\d{3}",  # Taiwan, mobile
        r"(?:\(0[1-9]\d{0,2}\)[ -]?|0[1-9]\d{0,2}-)[2-9]\d{2,3}[ -]?\d{4}",  # both, landline
        r"0(?:10|2\d?|[3-9]\d\d) [2-9]\d{3} ?\d{4}",
        r"(?:1[ .-])?(?:\([2-9]\d\d\)[ -]?\d{3}[ .-]?|[2-9]\d\d(?:-\d{3}-|\.\d{3}\.| [2-9]\d\d ))\d{4}",  # US
    )
)
_INTERNATIONAL = r"\+1[ .(-]{0,2}\d{3}[ .)-]{0,2}\d{3}[ .-]?\d{4}|\(?\+[2-9](?:[ .()-]{0,2}\d){8,14}"
# Visa, Mastercard and Mir, JCB, Discover and UnionPay; then American Express and Diners Club.
_ISSUERS = r"(?:4\d\d|5[1-5]\d|2[2-7]\d|35[2-8]|6(?:01|[245]\d))\d"
_CARDS = rf"{_ISSUERS}(?:\d{{12}}|(?:[ -]\d{{4}}){{3}})|3[04678]\d\d[ -]?\d{{6}}[ -]?\d{{4,5}}"


def _number(rule: str, expression: str, check: Callable[[bytes], bool] | None = None) -> Shape:
    return Shape(rule, f"{_NUMBER_START}({expression}){_NUMBER_END}", check, is_number=True)


def _is_wide_phone(value: bytes) -> bool:
    """Chinese keyboards type full-width digits, which here are UTF-8 or JSON's escapes."""
    narrow = re.sub(rb"(?i)\\+uff1", b"", re.sub(rb"(?i)\\+uff0d", b"-", value)).decode()
    return re.fullmatch(_PHONES, unicodedata.normalize("NFKC", narrow)) is not None


SHAPES = (
    # A key that was cut short has no last line.
    Shape(
        "private_key",
        rf"(-----BEGIN{_PEM_LABEL}(?:(?:-?[^-])*-----END{_PEM_LABEL}"
        rf"|(?:{BLANK}*[A-Za-z0-9+/=]{{16,}})+(?:(?:\r?\n|\\+n)[A-Za-z0-9+/=]+)?))",
        hint="PRIVATE KEY",
    ),
    Shape("jwt", r"(eyJ[\w-]{8,}\.[\w-]*\.[\w-]*(?:\.[\w-]+\.[\w-]+)?)", hint="eyJ[a-z0-9]"),
    Shape(
        "api_key",
        rf"{_WORD_START}({_PROVIDER_KEYS})",
        checks.looks_random,
        hint=rf"{_WORD_START}(?:{_PROVIDER_KEYS})".replace("{16,}", "{4}").replace("{20,}", "{4}"),
    ),
    Shape("api_key", rf"{_WORD_START}({_CLOUD_KEYS})(?:$|[^A-Z0-9])"),
    Shape("api_key", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks|/bot/v2/hook)/([\w/-]{16,})"),
    # A variable of any service's name, which only its random value shows to be a secret.
    Shape(
        "secret",
        rf"_KEY(?:{QUOTE})?\]? ?[=:] ?(?:{QUOTE})?([A-Za-z0-9][\w+/=-]{{19,}})",
        checks.mixes_letters_and_digits,
        hint=rf"_KEY(?:{QUOTE})?\]? ?[=:]",
    ),
    Shape("api_key", r"(?:\D|^)(\d{8,10}:AA[\w-]{30,})"),  # Telegram
    Shape("bearer", rf"(?i:bearer)(?:{BLANK}|%20)+([\w.~+/|-]{{5,}}[\w+/=]=*)", checks.looks_random),
    Shape("bearer", r"Basic ([A-Za-z0-9+/]{8,}=*)(?:$|[^\w])", checks.is_basic_login),
    Shape("url_password", r"""://[^\s:/"\[]*:([^\s/"]+|[^\s/"@0-9][^\s"@]*)@"""),
    Shape("url_password", r"://(\w{20,})@", checks.mixes_letters_and_digits, hint=r"://\w+@"),
    Shape(
        "url_password",
        r"""curl (?:[^\n]*? )??(?:-u|--user) \\*["']?[\w.@-]+:([^\s"'\\$]+)""",
        hint=" (?:-u|--user) ",
    ),
    Shape(
        "secret",
        r"""(?:^|[?&"])(?i:key|ak|appid|code|sig|(?:x-amz-|x-goog-)?signature)=([\w%.~+/=-]{12,})""",
        checks.digits_of,
    ),
    Shape(
        "secret",
        rf"(?:(?:mysql|mariadb)\w*{_OPTIONS} -p|sshpass -p ?|redis-cli{_OPTIONS} -a )"
        rf"""(?:{QUOTE})?([^\s"'\\$-][^\s"'\\]*)""",
        hint=r"(?:mysql|mariadb)\w* |sshpass |redis-cli ",
    ),
    Shape(
        "secret",
        rf"(?i:identified (?:with \w+ )?by |(?:set|with)_?(?:password|secret|api_?key|token)\(){QUOTE}"
        r"""([^\s"'\\]+)""",
        hint=r"(?i:identified (?:by|with) |(?:password|secret|api_?key|token)\()",
    ),
    Shape(
        "secret",
        rf"""\.login\([^,()\n]+, ?{QUOTE}([^\s"'\\]+){QUOTE}\)""",
        hint=r"\.login\(",
    ),
    Shape(
        "secret",
        r"""(?i:password (?:for|of|to))(?: [\w.'@-]+){1,5}? is:? ([^\s"\\]{5,}[^\s"\\.,])""",
        checks.digits_of,
        hint="(?i:password (?:for|of|to)) ",
    ),
    Shape(
        "email",
        rf"(?:{ESCAPE}|^|[^A-Za-z0-9\\]|\\\b)((?:\w|{_ACCENTED})(?:[\w.+-]|'\w|%2B|{_ACCENTED})*(?:{_AT})"
        rf"(?:(?:[A-Za-z0-9-]|{_ACCENTED})+\.)+[A-Za-z]{{2,}})",
        checks.is_mailbox,
        hint=rf"[\w.+\x80-\xbf-](?:{_AT})",
    ),
    Shape("phone", rf"{_WORD_START}({_INTERNATIONAL})(?:$|\D)", checks.is_dialable),
    _number("phone", _PHONES),
    Shape("phone", r"(?i:call|text|reach|dial)(?: me| us)?(?: at| on)? ([2-9]\d\d[2-9]\d{6})(?:$|\W)"),
    Shape(
        "phone",
        rf"({_WIDE_DIGIT}(?:(?:{any_spelling('-|－')})?{_WIDE_DIGIT}){{8,}})",
        _is_wide_phone,
        is_number=True,
        hint=_WIDE_DIGIT * 2,
    ),
    _number("card", _CARDS, checks.passes_luhn),
    _number("card", r"62\d\d(?:\d{13,15}|(?:[ -]\d{4}){3}[ -]\d{3})", checks.passes_luhn),
    _number("card", r"[A-Z]{2}\d\d(?: [A-Z0-9]{4})(?: \d{4}){2,5}(?: \d{1,3})?", checks.is_iban),
    _number(
        "national_id",
        r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dXx]",
        checks.is_china_id,
    ),
    _number("national_id", r"[A-Za-z][1289]\d{8}", checks.is_taiwan_id),
    _number("national_id", r"\d{3}-\d\d-\d{4}", checks.is_us_id),
)

_REFERENCE_LABEL = any_spelling(
    r"(?i)(?:(?:(?<![a-z])|(?<=\\n))(?:order|invoice|tracking|ticket|serial|part|sku|isbn|imei|ref|reference"
    r"|transaction|(?:session|conversation|thread|trace|span|request|message|run)(?=[ ._-]?id)"
    r"|timestamp|seed|size|bytes|count|tokens|total|amount|duration)"
    r"(?:[ ._-]?(?:number|num|no\.?|id))?(?: is)?"
    r"|(?:订单|訂單|单|單|流水|序列|发票|發票)(?:编|編)?(?:号|號)(?:码|碼)?(?:是|为|為)?|订单|訂單)"
    r"""(?:[\\"':=# ]|：)*\Z"""
).encode()


def is_labelled_harmless(data: bytes, start: int) -> bool:
    """Whether the words before a number call it an order number, an id, a size or the like."""
    before = data[max(0, start - 32) : start]
    # Among other numbers there is no label, and that is quick to see.
    return bool(before.strip(b'0123456789 ,."[]\n')) and re.search(_REFERENCE_LABEL, before) is not None
