"""The field names whose values are masked. Names are compared by whole words, in any case style."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache

from otel_agent.privacy import checks
from otel_agent.privacy.expressions import any_spelling
from otel_agent.privacy.marks import MARK_BYTES, has_mask

USER_RULE = "field"
LONGEST_NAME = 200

# In a term, `_` is an optional break between words.
# These count anywhere in a name (`password_for_db`), unless its last word makes it a fact about the secret.
_SECRET_WORDS = "pass_(?:word|wd|phrase|code)s?|secrets?|(?:api|private|access)_keys?|credentials?"
_KEY_OWNERS = (
    "account app auth client encryption hmac license master priv role service shared signing ssh storage"
    " subscription ssl tls openai anthropic azure aws gemini google stripe"
)
# These count at the end of a name only: `github_token`, but not `token_budget`.
_LAST_WORDS = {
    "secret": "token access_tokens? api_tokens? auth_tokens? refresh_tokens? csrf_token session_token auth"
    " authorization bearer jwt cookies? pwd pass pw creds otp totp mnemonic seed_phrase recovery_codes?"
    " backup_codes? verification_codes? phpsessid jsessionid psk security_answers?"
    " 密码 密碼 口令 密钥 秘钥 密鑰 金鑰 私钥 私鑰 令牌 權杖 "
    + " ".join(f"{owner}_key" for owner in _KEY_OWNERS.split()),
    "pin": "pin pin_code 验证码 驗證碼",
    "card": "card_(?:number|num|no) cc_(?:number|num|no) credit_card cvv cvc security_code iban 卡号 卡號"
    " account_(?:number|no)",
    "phone": "phones?(?:_(?:numbers?|no))? telephone cellphone mobile(?:_(?:number|no))? tel fax"
    " contact_(?:number|no) 电话 電話 手机 手機",
    "national_id": "ssn social_security(?:_number)? national_id tax_id id_card(?:_(?:number|no))? id_number"
    " (?:passport|drivers?_licen[cs]e)(?:_(?:number|no))? 身份证 身分證 身份證 护照 護照",
    "address": "address(?:es)? addr street postal_code post_code zip_code ship_to 地址 住址",
    "birth_date": "birth_(?:date|day|year) date_of_birth dob born_on 生日 出生日期 出生年月日",
    "health": "diagnos[ie]s medications? allerg(?:y|ies) symptoms? prescriptions? blood_(?:type|pressure)"
    " health(?:_(?:conditions?|data|history|info|records?|status))? clinical_notes? disability hiv_status"
    " medical_(?:conditions?|data|history|info|notes?|records?) lab_results? patient_notes? icd_codes?"
    " chief_complaint 诊断 診斷 病史 病历 病歷 过敏史 過敏史 血型 用药 用藥",
}
# What may follow a last word and leave its meaning as it is.
_SUFFIX = (
    r"(?:_(?:value|str|string|text|header|hash|data|base64|pem|prod|dev|line|号|號|字號|码|碼|结果|結果))*"
)

_FACT_ABOUT = (
    r"_(?:count|length|len|size|type|kind|name|names|id|arn|ref|url|uri|path|file|dir|env|var|field|label|policy"
    r"|required|enabled|set|valid|strength|status|error|provider|source|method|mode|version|format|scopes?"
    r"|manager|store|reset|changed|expiry|expires|expired|ttl|at|date|time|days|attempts|description|title)$"
)
_FILE_NAME = r"\.(?:py|js|ts|go|rs|java|txt|md|json|ya?ml|toml|html)$"
_OTHER_MEANING = (
    r"(?:(?:max|min|num|n|per|total|input|output|prompt|completion|cached|reasoning|first|last|next|page"
    r"|continuation|sync|cancel|cancellation|eos|bos|pad|unk|sep|cls|mask|stop|start|end|unexpected)_token"
    r"|(?:ip|i_pv_\d|mac|e_?mail|server|client|peer|host|remote|local|bind|listen|network|socket|proxy|memory"
    r"|base|web|url|contract|wallet)_addr(?:ess|esses)?|wall_street"
    r"|(?:first|second|last|forward|backward|render|single|multi|one|two|tests?|boarding|low|high|by)_pass"
    r"|(?:service|system|cluster|server|db)_health(?:_status)?)"
    r"|(?:ip|mac|网络|網路|邮箱|邮件|郵件|服务器|接口|链接|下载|内存)_地址"
)

_EMPTY = (
    rb"(?i)null|none|nil|undefined|n/a|\[\]|\{\}|[*.\s]*|[\[<]?redacted[\]>]?|<[a-z_ -]+>"
    rb"|(?:bearer |token )?(?:\$\{[a-z_]\w*\}|(?-i:\$[A-Z_]+)|\$?\{\{? ?[a-z_.]+ ?\}\}?|%s)|\?|\$\d"
    rb"|your[_-][a-z_-]+"
)
_SWITCH = (
    rb"(?i)true|false|required|optional|enabled|disabled|basic|bearer|oauth2?|include|omit|same-origin"
    rb"|read|write"
)
_KEY_FILE = rb"(?:~|\.{0,2})/[\w./-]+\.(?:json|pem|key|p12|txt)"
_NOT_POSTAL = (
    rb"(?i)0x[0-9a-f]+|(?:\w+://|/)[!-~]*|localhost(?::\d+)?|[\w-]*(?:\.[\w-]+){2,}(?:[:/]\d+)?|[\w.-]*:\d+"
    rb"|[0-9a-f]*(?::[0-9a-f]*){2,}|[\w.+-]+@[\w.-]+|[a-z-]+\.[a-z]+(?:/[!-~]*)?"
    rb"|[a-z]{1,3}\d+(?::[a-z]+\d+)?"
)
_SERVICE_HEALTH = rb"(?i)ok|up|down|(?:un)?healthy|degraded|green|yellow|red|passing|true|false|[\d.%]+"
# A value that is passed over is read again for the names inside it, so its length is bounded.
_LONGEST_HARMLESS = 200
_FEWEST_DIGITS = {"pin": 4, "card": 3, "phone": 7, "national_id": 6}


def _words(name: str) -> str:
    """`X-APIKey2` as `_x_api_key_2`. Each character of a script without spaces is a word."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]", name[-LONGEST_NAME:])
    return "_" + "_".join(words).lower()


def _over_words(terms: str) -> str:
    return re.sub(r"_?([^\0-\x7f])", r"_\1", terms).replace("_", "_?")


class Fields:
    def __init__(self, extra: Iterable[str], allowed: Iterable[str]) -> None:
        self._extra = [_words(name)[1:] for name in extra]
        self._allowed = tuple(_words(name) for name in allowed)
        self.rule_for = lru_cache(maxsize=4096)(self._rule_for)
        self.rule_for_path = lru_cache(maxsize=4096)(self._rule_for_path)

    def expression(self) -> str:
        """For RE2: finds the end of every name that may have a rule, and some that have none."""
        terms = " ".join(_LAST_WORDS.values()).split()
        # RE2 does not know the case of letters outside ASCII when it reads bytes.
        for name in self._extra:
            terms += {name, name.upper(), name.capitalize()} if not name.isascii() else {name}
        terms += [json.dumps(term)[1:-1].replace("\\", r"\\+") for term in terms if not term.isascii()]
        # RE2 shares the common start of neighbours. In order, its automaton is built three times as fast.
        last_words = "|".join(sorted(term.removeprefix(r"\\+") for term in terms))
        suffix = any_spelling(_SUFFIX)
        names = rf"(?:{_SECRET_WORDS})[\w.-]*|(?:{last_words}|{_SECRET_WORDS}){suffix}"
        return rf"(?i:{names.replace('_', '[_. -]?')})(?:[_ -]?\d\d?)??"

    def _rule_for_path(self, key: str) -> str | None:
        """The rule for a flattened attribute key, which may name a field further up: `user.address.city`."""
        rule = self.rule_for(key)
        if rule or _words(key).endswith(self._allowed) or re.search(_FACT_ABOUT, _words(key)):
            return rule
        parts = key[-LONGEST_NAME:].split(".")
        return next(filter(None, (self.rule_for(".".join(parts[:n])) for n in range(1, len(parts)))), None)

    def _rule_for(self, name: str) -> str | None:
        words = _words(name)
        # A name with a mark in it was judged before it was masked, and the mark's rule is no word of it.
        if words.endswith(self._allowed) or has_mask(name):
            return None
        ending = _over_words(_SUFFIX) + r"(?:_\d+)?$"
        if self._extra and re.search(f"_(?:{'|'.join(self._extra).replace('_', '_?')}){ending}", words):
            return USER_RULE
        if re.search(_FILE_NAME, name) or re.search(rf"_(?:{_over_words(_OTHER_MEANING)})(?:_\d+)?$", words):
            return None
        # No break is needed before these words: PGPASSWORD, clientsecret.
        if re.search(f"(?:{_over_words(_SECRET_WORDS)})(?:_|$)", words):
            return None if re.search(_FACT_ABOUT, words) else "secret"
        for rule, terms in _LAST_WORDS.items():
            if re.search(f"_(?:{_over_words(terms).replace(' ', '|')}){ending}", words):
                return rule
        # The capitals may have misled: APIkey.
        return None if name == name.lower() else self._rule_for(name.lower())


def is_sensitive(rule: str, name: str, value: bytes) -> bool:
    """Whether a field with this rule holds what its name suggests, and not a blank, a switch or a host."""
    if len(value) > _LONGEST_HARMLESS:
        return True
    if rule in _FEWEST_DIGITS:
        return len(checks.digits_of(MARK_BYTES.sub(b"", value))) >= _FEWEST_DIGITS[rule]
    if re.fullmatch(_EMPTY, value):
        return False
    if rule == "health":
        return "health" not in name.lower() or not re.fullmatch(_SERVICE_HEALTH, value)
    if rule == "address" and re.fullmatch(_NOT_POSTAL, value):
        return False
    if name.endswith("token") and re.fullmatch(rb"\d+\.\d+", value):
        return False  # a time or a price
    if name.lower() == "pass" and re.fullmatch(rb"\d{1,3}", value):
        return False  # a count of tests
    if rule == "secret" and re.fullmatch(_KEY_FILE, value):
        return False
    if name.endswith("PWD") and value.startswith(b"/"):
        return False
    return rule == USER_RULE or not re.fullmatch(_SWITCH, value)
