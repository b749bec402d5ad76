"""Finds the class that a recording names, among those that the program has already loaded."""

import importlib
import sys
from contextlib import suppress

from otel_agent.tracing.values.families import label_of

# A model SDK loads its reply types on first use, and in a replay that use never comes. Only these are
# ever imported, and only for an SDK that the program has imported itself.
_REPLY_MODULES = {
    "anthropic": ("anthropic.types", "anthropic.types.beta", "anthropic.lib.streaming"),
    "google.genai": ("google.genai.types", "google.genai.errors"),
    "openai": ("openai.types.chat", "openai.types.responses", "openai.lib.streaming.chat"),
}


class Classes:
    def __init__(self) -> None:
        self._found: dict[str, type] = {}

    def find(self, label: str) -> type | None:
        if label not in self._found:
            module, _, name = label.partition(":")
            _load_reply_types(module)
            if kind := _in_module(module, name) or _anywhere(label, name):
                self._found[label] = kind
        return self._found.get(label)


def _load_reply_types(module: str) -> None:
    for sdk, modules in _REPLY_MODULES.items():
        if module.startswith(f"{sdk}.") and sdk in sys.modules and module not in sys.modules:
            for name in modules:
                with suppress(ImportError):
                    importlib.import_module(name)


def _in_module(module: str, name: str) -> type | None:
    holder: object = sys.modules.get(module)
    for part in name.split("."):
        # Not `getattr`: a module's `__getattr__` may import.
        holder = getattr(holder, "__dict__", {}).get(part)
    return holder if isinstance(holder, type) else None


def _anywhere(label: str, name: str) -> type | None:
    """For a class made inside a function, or one whose file ran as a script then and is imported now."""
    seen: dict[int, type] = {id(object): object}
    pending: list[type] = [object]
    while pending:
        subclasses: list[type] = type.__subclasses__(pending.pop())
        for kind in subclasses:
            if id(kind) not in seen:
                seen[id(kind)] = kind
                pending.append(kind)
    named = [kind for kind in seen.values() if kind.__qualname__ == name]
    exact = [kind for kind in named if label_of(kind) == label]
    if exact:
        return exact[-1]
    moved = [kind for kind in named if label.startswith("__main__:") or kind.__module__ == "__main__"]
    return moved[0] if len(moved) == 1 else None
