"""Sorts classes into the families that capture can read and replay can rebuild.

Other libraries' classes are known by name, so that none of them is ever imported here.
"""

import collections
import datetime
import enum
import functools
import types
from typing import Literal, NamedTuple

Family = Literal[
    "scalar",
    "bytes",
    "enum",
    "namedtuple",
    "mapping",
    "sequence",
    "set",
    "moment",
    "timedelta",
    "textual",
    "pydantic",
    "record",
    "exception",
    "response",
    "raw_response",
    "array",
    "numpy_scalar",
    "code",
    "context",
    "object",
]

VALIDATION_ERROR = "pydantic_core._pydantic_core:ValidationError"

_BY_BASE: list[tuple[type | tuple[type, ...], Family]] = [
    (enum.Enum, "enum"),
    ((str, int, float), "scalar"),
    ((bytes, bytearray), "bytes"),
    ((dict, types.MappingProxyType), "mapping"),
    ((list, tuple, collections.deque), "sequence"),
    ((set, frozenset), "set"),
    ((datetime.date, datetime.time), "moment"),
    (datetime.timedelta, "timedelta"),
    (BaseException, "exception"),
    (types.SimpleNamespace, "record"),
    ((type, types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType), "code"),
]

_BY_NAME: dict[str, Family] = {
    "pydantic.BaseModel": "pydantic",
    "msgspec.Struct": "record",
    "numpy.ndarray": "array",
    "numpy.generic": "numpy_scalar",
    **dict.fromkeys(["httpx.Response", "httpx2.Response", "requests.Response"], "response"),
    **{
        f"{sdk}.{name}APIResponse": "raw_response"
        for sdk in ("openai", "anthropic")
        for name in ("Legacy", "Base")
    },
    "subprocess.CompletedProcess": "record",
    # Their text is their whole value, and their constructor takes it back.
    **dict.fromkeys(
        [
            "builtins.complex",
            "decimal.Decimal",
            "fractions.Fraction",
            "httpx.URL",
            "httpx2.URL",
            "ipaddress._IPAddressBase",
            "pathlib.PurePath",
            "pydantic._BaseUrl",
            "pydantic_core.Url",
            "uuid.UUID",
        ],
        "textual",
    ),
    # What frameworks pass to a tool beside its arguments. It changes on every call, which would hide loops.
    **dict.fromkeys(
        [
            "agents.RunContextWrapper",
            "langchain_core.BaseCallbackManager",
            "langchain_core.BaseRunManager",
            "langgraph.Runtime",
            "langgraph.ToolRuntime",
            "pydantic_ai.RunContext",
            "strands.ToolContext",
        ],
        "context",
    ),
}


class Class(NamedTuple):
    family: Family
    label: str  # "module:qualified name"
    slots: dict[str, types.MemberDescriptorType]


def lineage(kind: type) -> list[str]:
    """The class and its bases, each as "package.Name"."""
    return [f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in kind.__mro__]


def is_known_by_name(kind: type) -> bool:
    """Whether the class is a listed library's own, rather than a subclass from elsewhere."""
    package = lineage(kind)[0].partition(".")[0]
    return any(name.startswith(f"{package}.") and name in _BY_NAME for name in lineage(kind))


def label_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


@functools.lru_cache(maxsize=2048)
def classify(kind: type) -> Class:
    slots = {
        name: member
        for base in reversed(kind.__mro__)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType) and not name.startswith("__")
    }
    return Class(_family_of(kind), label_of(kind), slots)


def _family_of(kind: type) -> Family:
    for name in lineage(kind):
        if name in _BY_NAME:
            return _BY_NAME[name]
    declared = {name for base in kind.__mro__ for name in vars(base)}
    if issubclass(kind, tuple) and "_fields" in declared:
        return "namedtuple"
    for base, family in _BY_BASE:
        if issubclass(kind, base):
            return family
    return "record" if declared & {"__dataclass_fields__", "__attrs_attrs__"} else "object"
