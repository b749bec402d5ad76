"""Seeded, varied text and values. The peers' environments import this, so it needs no library."""

import functools
import inspect
import random
import string
from collections.abc import Callable, Iterator
from importlib import import_module
from pydoc_data.topics import topics
from typing import Any

TOOLS = ("search", "read_file", "get_weather", "find_order", "send_mail")

_CITIES = ("Lisbon", "Oslo", "São Paulo", "Nairobi", "臺北市", "Toronto", "Zürich", "Osaka", "Lima", "Perth")
_MODULES = ("argparse", "configparser", "http.client", "http.server", "imaplib", "smtplib", "ssl", "tarfile")


@functools.cache
def _manual() -> list[str]:
    """Real English, with the quotes, figures and scraps of code that a chat has: Python's own manual."""
    return " ".join(topics[name] for name in sorted(topics)).split()


@functools.cache
def _source() -> str:
    return "".join(inspect.getsource(import_module(name)) for name in _MODULES)


class Workload:
    """Each kind of text is a method that takes its size in UTF-8 bytes, and comes close to it."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def prose(self, size: int) -> str:
        return self._filled(size, self._sentence)

    def digits(self, size: int) -> str:
        return self._filled(size, self._table_row)

    def chinese(self, size: int) -> str:
        return self._filled(size, self._chinese_sentence)

    def code(self, size: int) -> str:
        start = self.random.randrange(len(_source()) - size)
        return _source()[start : start + size]

    def with_secrets(self, size: int) -> str:
        """Prose with a key, an address or a password in about every 400 bytes."""
        return self._filled(size, lambda: f"{self.prose(min(size, 350))} {self._secret()} ")

    def tool_call(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        """A tool's name, its arguments and its result: about 170 bytes of JSON in all."""
        pick, number = self.random.choice, self.random.randrange
        name, words = pick(TOOLS), self._words
        if name == "search":
            hits = [{"title": words(4), "score": number(1000) / 1000} for _ in range(number(1, 4))]
            return name, {"query": words(6), "limit": number(1, 20)}, {"hits": hits}
        if name == "read_file":
            path = f"src/{self._letters(6)}/{self._letters(8)}.py"
            return name, {"path": path, "line": number(900)}, {"text": words(20), "more": number(2) == 0}
        if name == "get_weather":
            result = {"celsius": number(-100, 400) / 10, "rain": number(100), "summary": words(8)}
            return name, {"city": pick(_CITIES), "days": number(1, 8)}, result
        if name == "find_order":
            result = {
                "status": pick(("paid", "sent", "held")),
                "total": number(99999) / 100,
                "note": words(8),
            }
            return name, {"order": f"A-{number(10**6):06}"}, result
        return name, {"subject": words(5), "body": words(16)}, {"queued": True, "id": self._letters(12)}

    def histories(
        self, size: int, text: Callable[[int], str] | None = None
    ) -> Iterator[list[dict[str, str]]]:
        """What successive model calls are given, without end.

        A chat gains a question and an answer at each call. It is followed from 15% below `size` to
        15% above, and then another begins, so the mean is `size`.
        """
        text = text or self.prose
        while True:
            messages, total = [{"role": "system", "content": text(600)}], 630
            while total < max(size * 1.15, 1000):
                for role, length in ("user", (40, 400)), ("assistant", (200, 1500)):
                    content = text(self.random.randrange(*length))
                    messages.append({"role": role, "content": content})
                    total += len(content.encode()) + 30
                    if role == "user" and total >= size * 0.85:
                        yield list(messages)

    def _filled(self, size: int, piece: Callable[[], str]) -> str:
        pieces, total = [], 0
        while total < size:
            pieces.append(piece())
            total += len(pieces[-1].encode())
        return "".join(pieces)

    def _words(self, count: int) -> str:
        start = self.random.randrange(len(_manual()) - count)
        return " ".join(_manual()[start : start + count])

    def _letters(self, count: int, alphabet: str = string.ascii_lowercase) -> str:
        return "".join(self.random.choices(alphabet, k=count))

    def _sentence(self) -> str:
        return self._words(self.random.randrange(4, 20)) + self.random.choice((". ", ". ", ", ", ".\n\n"))

    def _table_row(self) -> str:
        number = self.random.randrange
        day = f"2026-{number(1, 13):02}-{number(1, 29):02}T{number(24):02}:{number(60):02}"
        return f"{day},{number(10**9)},{number(10**6) / 100},{self.random.random()},{number(10**13)}\n"

    def _chinese_sentence(self) -> str:
        characters = (chr(0x4E00 + self.random.randrange(3000)) for _ in range(self.random.randrange(6, 30)))
        return "".join(characters) + self.random.choice(
            ("，", "。", "？", f" {self.random.randrange(500)} 元。")
        )

    def _secret(self) -> str:
        random_part = self._letters(36, string.ascii_letters + string.digits)
        address = f"{self._letters(7)}@{self._letters(6)}.com"
        return self.random.choice(
            ("sk-" + random_part, "ghp_" + random_part, address, f"password={random_part}")
        )
