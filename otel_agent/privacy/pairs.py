"""Finds the value that follows a field's name: in JSON, a repr, `key=value`, YAML, XML or a sentence."""

import re

from otel_agent.privacy.expressions import BLANK, COLOUR, FILLER, IS, QUOTE, SIGN, Finding
from otel_agent.privacy.fields import USER_RULE, is_sensitive
from otel_agent.privacy.literals import container_end, string_end
from otel_agent.privacy.marks import MARK_BYTES

_SEPARATOR = re.compile(
    (
        rf"(?P<quote>{QUOTE})(?:"
        rf"(?:(?:,{BLANK}*+{QUOTE}[tT]ype{QUOTE}: ?{QUOTE}\w++{QUOTE})?"
        rf",{BLANK}*+(?P<q>(?:{QUOTE})?)(?:[vV]alue|text)(?P=q)|\])?{BLANK}*+(?:=>|[:=](?!=))"
        rf"|(?P<tuple>,)){BLANK}*+"
        rf"|(?:{QUOTE})?{BLANK}++value[:=][ \t]*+"
        rf"|(?:\*\*|`|{COLOUR})?[ \t]*+(?P<sign>: ?\w*[sS]tr ?=|=>|:=|(?:{SIGN})(?![:=]))(?:\*\*(?= ))?"
        rf"(?:[ \t]|{COLOUR})*+"
        rf"|(?P<tag>>)|(?P<said>(?:{IS})(?:{SIGN})? ?|(?<=[\x80-\xbf])(?=\w))|(?P<space> )"
    ).encode()
)
_OPENING_QUOTE = re.compile(rb"""[brfu]?("{3}|'{3}|\\*+["']|`)""")
_SCALAR = re.compile(rb"(?:-?\d[\d.eE+-]*+|true|false|null|NaN|-?Infinity)(?![^\s,\]}\\])")
_CONTAINER = re.compile(rb"(?:(?:[a-z_]+\.)*+[A-Z]\w*+|(?:datetime\.)?date(?:time)?)\(|[\[{(]")
_CALL = re.compile(rb"""[\w.]*+\((?:[^"'0-9]|(?<=length=)\d++)*+""")
# A delimiter is part of a password, unless the text ends or the next pair starts there.
_WORD = re.compile(
    rb"(?:(?:Bearer|Basic|Token|Bot) )?(?:[!#-%(*+\--:=-\[^_a-|~]|\\(?![\\nrtu\"'])"
    rb"|(?:[,;&)\]}'<]++(?![\w.-]{1,40}[=:])(?=[\w!#$%*@^])|[\xc3-\xc5].))++"
)
_LINE = re.compile(rb"""(?:[^\r\n"'\\]|\\(?![\\nr"'])|(?<=\w)'(?=\w)|(?<==)"[^"\n]*+")++""")
_PHRASE = re.compile(
    rb"""(?:(?![,.]? [\w-]{1,40}[=:]|\. [A-Z][a-z]+ [a-z]|\xef\xbc[\x8c\x9b]|\xe3\x80\x82)"""
    rb"""[^\r\n"'\\;&|<)\]}]|(?<=\w)'(?=\w)|\\+u[0-9a-f]{4}){1,400}+[\x80-\xbf]*+"""
)
_NUMBER = re.compile(rb"[+(]?[A-Za-z]{0,2}\d(?:[ .()-]{0,2}\d|[A-Za-z]){0,40}")
_DATE = re.compile(
    rb"(?:[A-Z][a-z]{2,8}\.? )?\d(?:\d|(?:st|nd|rd|th)?(?:[,./ -]{1,2}| [A-Z][a-z]{2,8},? )\d"
    + "|年|月|日){0,20}".encode()
)
_ELEMENT_TEXT = re.compile(rb"[^<]{1,4096}+(?=</)")
_BLOCK_START = re.compile(rb"(?:[|>]-?)?\r?\n(?! *+(?:type|description|\$ref):)")
_CODE_OR_PROSE = re.compile(
    rb"""[a-z_][\w.]{0,80}+[(\[](?:["')\\]|\w{1,80}+[,)\].=])|(?:self|os|process|settings|config|args)\.\w"""
    rb"|(?:str|string|int|bool|bytes|SecretStr)(?![\w@!#-])|Optional\[|\$\{\w+\}|<[a-z_ -]{1,40}>"
    rb"|\$\{\{ |(?<=PASS: )[Tt]est|Permission denied|(?<=\d{12}:secret:)"
    rb"|[A-Z][A-Za-z]{1,40}+(?: \| |\[[A-Za-z]| = )"
    rb"|(?i:expected|invalid|missing|an?|the|is|it|you|your|we|this|that|not"
    rb"|no|must|should|please|click|enter|use|see|if|to) [a-z]"
)

_VARIABLE = re.compile(rb"[a-z_]{3,39}+(?=[,)\n])|(?<= = )[a-z_]{3,39}+\Z")
_ASSIGNED_CODE = re.compile(
    rb"(?<= = )(?:await |[a-z_]{1,80}+\.[a-z_.]{1,80}+(?![^\s,;)])|[\w.]{1,80}+[(\[])"
)
# These names are everyday words too, and a colon after one may only start a clause.
_EVERYDAY_NAME = re.compile(r"\w (?:secret|auth|token)$")
_CLAUSE = re.compile(rb"(?<=: )[a-z]{1,12}+ \w++ [a-z]")
_SPACED_NAME = re.compile(r"(?i:passw(?:or)?d|api[ _-]?key)$|[A-Za-z]_[A-Za-z]+$")
_LETTERS_AND_DIGITS = re.compile(rb"(?=[^A-Za-z]*+[A-Za-z])(?=\D*+\d)[!-'*-~]{8,}")
# A parameter's description in a docstring.
_SENTENCE = re.compile(rb"[A-Z][a-z]++(?: [A-Za-z,']++){2,30}+\.(?!\S)")

_SCHEMA_TYPE = re.compile(rb"""(?i)[\[\s\\"']*+(?:string|integer|number|boolean|object|array|null)\b""")
_SCHEMA_STRUCTURE = frozenset(b"$ref anyOf oneOf allOf any_of".split())
_SCHEMA_KEYS = _SCHEMA_STRUCTURE | frozenset(
    b"type title description format pattern enum const default example examples nullable deprecated items"
    b" properties required additionalProperties propertyOrdering property_ordering minimum maximum minLength"
    b" maxLength minItems maxItems uniqueItems exclusiveMinimum exclusiveMaximum readOnly writeOnly".split()
)
_SCHEMA_SAMPLE = re.compile(rb"""(?<=["'])(?:default|const|examples?)(\\*+["'])\s*+:\s*+""")


class Pairs:
    """Reads the pairs of one text, from left to right."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._schema_end = 0

    def after(self, name: str, name_end: int, rule: str) -> list[Finding]:
        """What to mask for the name that ends at `name_end`, before its closing quote if it has one."""
        data = self._data
        separator = _SEPARATOR.match(data, name_end)
        if separator is None:
            return []
        start, quote = separator.end(), separator["quote"] or b""
        if separator["tag"]:
            found = self._matching(_ELEMENT_TEXT, start, rule)
        elif separator["tuple"]:
            found = self._next_item(name, name_end, start, rule)
        elif separator["space"] and "--" not in name and rule in ("secret", "health", "address", USER_RULE):
            found = self._after_space(name, start) if rule == "secret" else None
        elif separator["said"] or (separator["space"] and "--" not in name):
            found = self._value_in_sentence(name, start, rule)
        elif data.startswith(b"{", start) and (samples := self._schema_at(start, rule)) is not None:
            return samples
        else:
            found = self._literal(start, rule, quote) or self._bare(name, name_end, start, rule)
        return [found] if found and self._is_sensitive(name, found) else []

    def _is_sensitive(self, name: str, found: Finding) -> bool:
        value = self._data[found.start : found.end]
        if not value.strip(FILLER + b" ") or MARK_BYTES.fullmatch(value):
            return False
        # A model's log probabilities call each piece of a word "token".
        if name.endswith("token") and re.match(rb"""[\\"', ]+(?:logprob|bytes)\b""", self._ahead(found.end)):
            return False
        return is_sensitive(found.rule, name, value)

    def _ahead(self, start: int) -> bytes:
        return self._data[start : start + 40]

    def _matching(self, expression: re.Pattern[bytes], start: int, rule: str) -> Finding | None:
        found = expression.match(self._data, start)
        return found and Finding(start, start + len(found[0].rstrip()), rule)

    def _string(self, start: int, rule: str) -> Finding | None:
        opening = _OPENING_QUOTE.match(self._data, start)
        return opening and Finding(opening.end(), string_end(self._data, opening.end(), opening[1]), rule)

    def _literal(self, start: int, rule: str, quote: bytes) -> Finding | None:
        # In `input("Password: ")` the quote closes a string.
        if not quote and re.match(rb"""\\*["'](?:[)}\]]+(?:[\s,;.]|$)|, | [+%] |\n)""", self._ahead(start)):
            return None
        if string := self._string(start, rule):
            return string
        if opening := _CONTAINER.match(self._data, start):
            end = container_end(self._data, opening.end() - 1)[0]
            if not quote and self._data[end : end + 1].isalnum() and (rest := _WORD.match(self._data, end)):
                end = rest.end()
            is_code = end - start < 80 and _CALL.fullmatch(self._data, start, end)
            return Finding(start, start if is_code and not quote else end, rule, quote)
        scalar = _SCALAR.match(self._data, start) if quote else None
        return scalar and Finding(start, scalar.end(), rule, quote)

    def _bare(self, name: str, name_end: int, start: int, rule: str) -> Finding | None:
        data = self._data
        if data.startswith(FILLER, start) or _CODE_OR_PROSE.match(data, start):
            return None
        # `api_key=api_key` passes a variable on.
        variable = _VARIABLE.match(data, start)
        if (variable and name.endswith(variable[0].decode())) or _ASSIGNED_CODE.match(data, start):
            return None
        if _EVERYDAY_NAME.search(name) and _CLAUSE.match(data, start):
            return None
        if rule == "secret" and "pass" not in name.lower() and _SENTENCE.match(data, start):
            return None
        if "--" in name and re.match(rb"[A-Z_]+\]", self._ahead(start)):
            return None  # a usage line
        indent = self._indent_of_key(name_end)
        if indent is not None and (block := _BLOCK_START.match(data, start)):
            lines = re.compile(rb"(?: {%d}(?: |- )[^\n]*+\n?)++" % indent).match(data, block.end())
            return lines and Finding(
                lines.end() - len(lines[0].lstrip()), len(lines[0].rstrip()) + block.end(), rule
            )
        is_header = data[name_end] == ord(":") and re.search(r"(?i)cookie$|authorization$", name)
        if is_header and re.match(rb"[\w.-]+=|Digest |AWS4", self._ahead(start)):
            return self._matching(_LINE, start, rule)
        if is_header and (scheme := re.match(rb"[A-Za-z-]{3,12} (?=[^ ]{8})", self._ahead(start))):
            return self._matching(_WORD, start + scheme.end(), rule)
        found = self._by_rule(start, rule)
        # A passphrase has spaces; on a line of its own, its end is known.
        if found and indent is not None and re.fullmatch(rb"[A-Za-z]+ ", data[start : found.end + 1]):
            return self._matching(_LINE, start, rule)
        return found

    def _by_rule(self, start: int, rule: str) -> Finding | None:
        if rule == "birth_date":
            return self._matching(_DATE, start, rule)
        if rule not in ("secret", "address", "health", USER_RULE):
            return self._matching(_NUMBER, start, rule)
        word = self._matching(_WORD, start, rule) if rule != "health" else None
        if (
            word
            and rule == "address"
            and not is_sensitive(rule, "", self._data[start : word.end].rstrip(b"."))
        ):
            return None
        if rule == "secret" and word:
            return word._replace(end=word.end - self._data.endswith(b".", start, word.end))
        if rule == USER_RULE and word and self._data[start - 1] == ord("="):
            return word
        if rule == "secret" and self._data[start : start + 1].isascii():
            return None
        return self._matching(_PHRASE, start, rule)

    def _indent_of_key(self, name_end: int) -> int | None:
        """The indentation of a YAML key, or None if the name is not alone before a colon on its line."""
        before = self._data[max(0, name_end - 120) : name_end + 1].rpartition(b"\n")[2]
        line = re.fullmatch(rb"( *+)[\w-]++:", before)
        return len(line[1]) if line else None

    def _value_in_sentence(self, name: str, start: int, rule: str) -> Finding | None:
        """In "my password is ...", a quoted text or one with a digit or symbol is taken for the value."""
        if string := self._string(start, rule):
            return string
        ahead = self._ahead(start)
        if rule == "health" or not re.match(
            rb"(?=[!-~]{4}|\d+ [A-Z]|\d+[\x80-\xf4])[!-~]*[\d@!]\S|\d+ ", ahead
        ):
            return None
        found = self._by_rule(start, rule)
        return found if found and found.end - found.start >= 3 + (rule == "secret") else None

    def _after_space(self, name: str, start: int) -> Finding | None:
        """SQL, netrc files and Dockerfiles put only a space between the name and the value."""
        if not _SPACED_NAME.search(name):
            return None
        string = self._string(start, "secret")
        if string and name.endswith("PASSWORD"):
            return string
        if string is None and not _LETTERS_AND_DIGITS.match(self._ahead(start).partition(b" ")[0]):
            return None
        found = string or self._by_rule(start, "secret")
        return found if found and _LETTERS_AND_DIGITS.fullmatch(self._data, found.start, found.end) else None

    def _next_item(self, name: str, name_end: int, start: int, rule: str) -> Finding | None:
        """A command's option, or a pair such as a header. A list of names looks the same, but holds words."""
        found = self._string(start, rule)
        if found is None:
            return None
        value = self._data[found.start : found.end]
        if name.startswith("--"):
            # A parser's `add_option("--token", "token")` only declares it.
            is_declared = self._data.endswith(b"(", 0, name_end - len(name) - 1) or value == name[2:].encode()
            return None if is_declared or value.startswith(b"-") else found
        if not re.match(rb"""\\*["']\s*[)\]]""", self._ahead(found.end)):
            return None
        if re.search(r"(?i)authorization$|cookie$|\w-\w", name):
            return None if re.fullmatch(rb"[A-Za-z_-]+", value) else found
        before = self._data[max(0, name_end - len(name) - 8) : name_end - len(name)]
        opens_pair = rule == "secret" and re.search(rb"""[(\[]b?\\*["']\Z""", before)
        return found if opens_pair and _LETTERS_AND_DIGITS.fullmatch(MARK_BYTES.sub(b" ", value)) else None

    def _schema_at(self, start: int, rule: str) -> list[Finding] | None:
        """What to mask in the JSON schema that opens at `start`; None if it is some other object."""
        if start < self._schema_end:
            return []
        end, members = container_end(self._data, start)
        if not self._is_schema(members):
            return None
        self._schema_end = end
        return self._schema_samples(start, end, rule)

    def _is_schema(self, members: dict[bytes, int]) -> bool:
        if not members.keys() <= _SCHEMA_KEYS:
            return False
        if b"type" in members:
            return _SCHEMA_TYPE.match(self._data, members[b"type"]) is not None
        return not _SCHEMA_STRUCTURE.isdisjoint(members)

    def _schema_samples(self, start: int, end: int, rule: str) -> list[Finding]:
        """A schema only describes its field, but a default or an example is a value of it."""
        samples = []
        while key := _SCHEMA_SAMPLE.search(self._data, start, end):
            start = key.end()
            if found := self._literal(start, rule, key[1]):
                start = found.end
                if self._is_sensitive("", found):
                    samples.append(found)
        return samples
