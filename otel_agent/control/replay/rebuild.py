"""From recorded JSON and its shape back to the values that the program expects.

A recording is data. Objects are made empty and given their fields, so that no constructor, validator or
hook of a class runs because a file names it.
"""

import collections
import datetime
import enum
import sys
import types
import zoneinfo
from contextlib import suppress
from typing import Any

import msgspec

from otel_agent.control.replay.classes import Classes
from otel_agent.tracing.values.families import VALIDATION_ERROR, Class, classify, is_known_by_name
from otel_agent.tracing.values.raw_responses import raw_response_from
from otel_agent.tracing.values.walker import DETAIL, FACTORIES, LOST, Shape

_CONTAINERS = (collections.OrderedDict, collections.defaultdict, dict, list, collections.deque, set)
_DETAILED = ("datetime:", "collections:")


class Rebuilder:
    """What cannot be rebuilt is left as its JSON, and named in `gaps`."""

    def __init__(self, classes: Classes) -> None:
        self._classes = classes
        self.gaps: list[str] = []
        self._depth = 0
        self.failed = False  # for the outermost value of the latest call

    def value(self, plain: Any, shape: Shape) -> Any:
        self.failed = False
        if shape is None:
            return plain
        self._depth += 1
        try:
            result = self._build(plain, *shape)
        except Exception:  # cut, masked, from another version of the class, or no honest recording at all
            self.gaps.append(_name_of(plain, shape))
            self.failed = True
            return plain
        finally:
            self._depth -= 1
        self.failed = False
        return result

    def _build(self, plain: Any, label: str, runs: Any = (), key_runs: Any = ()) -> Any:
        name, _, detail = label.partition(" ")
        if label == "":
            return self._contents(plain, runs, key_runs)
        if name in ("bytes", "bytearray"):
            data = plain.encode("latin-1" if detail == "latin-1" else "utf-8")
            return data if name == "bytes" else bytearray(data)
        if label == "json":
            return self.value(msgspec.json.decode(plain), runs)
        if label in ("int", "float"):
            return int(plain, 0) if label == "int" else float(plain)
        if name == "ndarray":
            numpy = sys.modules["numpy"]
            dtype = numpy.dtype(detail)
            return numpy.array(self._inner(plain, runs), "U" if dtype.kind == "U" else dtype.char)[()]
        if label.startswith(_DETAILED) and DETAIL in label:
            label, _, detail = label.partition(DETAIL)
            return _with_detail(self._build(plain, label, runs, key_runs), detail)
        kind = self._classes.find(label)
        if kind is None or hasattr(kind, "__del__"):
            raise LookupError(label)
        known = classify(kind)
        if known.family == "enum":
            return _member(kind, self._inner(plain, runs))
        return getattr(self, "_make_" + known.family)(kind, known, self._contents(plain, runs, key_runs))

    def _inner(self, plain: Any, runs: Any) -> Any:
        return self.value(plain, runs[0][2] if runs else None)

    def _contents(self, plain: Any, runs: Any, key_runs: Any) -> Any:
        if isinstance(plain, dict):
            return dict(zip(self._items(plain, key_runs), self._items(plain.values(), runs), strict=True))
        return self._items(plain, runs) if isinstance(plain, list) else plain

    def _items(self, plain: Any, runs: Any) -> list[Any]:
        items = list(plain)
        for first, last, shape in runs:
            for position in range(first, min(last + 1, len(items))):
                items[position] = self.value(items[position], shape)
        return items

    # One method for each of `families.Family` that can be rebuilt.

    def _make_namedtuple(self, kind: Any, known: Class, fields: Any) -> Any:
        return tuple.__new__(kind, [fields[name] for name in kind._fields])

    def _make_sequence(self, kind: Any, known: Class, items: Any) -> Any:
        if not isinstance(items, list | dict):
            raise TypeError
        for frozen in (tuple, frozenset):
            if issubclass(kind, frozen):
                return frozen.__new__(kind, items)
        base: Any = next(base for base in _CONTAINERS if issubclass(kind, base))
        container = base.__new__(kind)
        base.__init__(container, *([None] if base is collections.defaultdict else []), items)
        return container

    _make_mapping = _make_set = _make_sequence

    def _make_moment(self, kind: Any, known: Class, text: Any) -> Any:
        if kind not in (datetime.datetime, datetime.date, datetime.time):
            raise TypeError
        return kind.fromisoformat(text)

    def _make_timedelta(self, kind: Any, known: Class, seconds: Any) -> Any:
        return datetime.timedelta(seconds=seconds)

    def _make_textual(self, kind: Any, known: Class, text: Any) -> Any:
        if not is_known_by_name(kind):
            raise TypeError
        return kind(text)

    def _make_pydantic(self, kind: Any, known: Class, fields: Any) -> Any:
        declared = kind.model_fields
        extra = {name: item for name, item in fields.items() if name not in declared}
        private = {name: item.default for name, item in kind.__private_attributes__.items()}
        undefined = sys.modules["pydantic_core"].PydanticUndefined
        state = {
            "__dict__": {name: fields.get(name) for name in declared},
            "__pydantic_fields_set__": set(fields),
            "__pydantic_extra__": extra if kind.model_config.get("extra") == "allow" else None,
            "__pydantic_private__": {name: item for name, item in private.items() if item is not undefined}
            if private
            else None,
        }
        model = object.__new__(kind)
        for name, item in state.items():
            object.__setattr__(model, name, item)
        if self._depth == 1 and kind.__module__.startswith(("openai.", "anthropic.")):
            vars(model)["_request_id"] = None  # public, despite its name; a replay makes no request
        return model

    def _make_record(self, kind: Any, known: Class, fields: Any) -> Any:
        if issubclass(kind, msgspec.Struct) and not hasattr(kind, "__post_init__"):
            return kind(**fields)  # it has no other way in, and no code of its own on this one
        base: Any = types.SimpleNamespace if issubclass(kind, types.SimpleNamespace) else object
        return _filled(base.__new__(kind), known, fields)

    def _make_object(self, kind: Any, known: Class, fields: Any) -> Any:
        if kind.__module__.partition(".")[0] in sys.stdlib_module_names - {"argparse", "collections"}:
            raise TypeError
        return self._make_record(kind, known, fields)

    def _make_exception(self, kind: Any, known: Class, fields: Any) -> Any:
        if known.label == VALIDATION_ERROR:
            return kind.from_exception_data(fields["title"], fields["errors"])
        args = tuple(fields.pop("args"))
        base = next(base for base in kind.__mro__ if base.__module__ == "builtins")
        error = base.__new__(kind, *args)
        error.args = args
        return _filled(error, known, fields)

    def _make_raw_response(self, kind: Any, known: Class, fields: Any) -> Any:
        return raw_response_from(kind, self._classes.find(fields["parsed_as"]), fields)

    def _make_response(self, kind: Any, known: Class, fields: Any) -> Any:
        package = known.label.partition(":")[0].partition(".")[0]
        if not is_known_by_name(kind):
            raise TypeError
        if package != "requests":
            request = sys.modules[package].Request("GET", "")
            return kind(
                fields["status_code"], headers=fields["headers"], content=fields["content"], request=request
            )
        response = kind()
        response.headers.update(fields["headers"])
        vars(response).update(status_code=fields["status_code"], _content=fields["content"])
        return response


def _with_detail(value: Any, detail: str) -> Any:
    if isinstance(value, collections.deque):
        return collections.deque(value, int(detail))
    if isinstance(value, collections.defaultdict):
        return collections.defaultdict(FACTORIES[detail], value)
    return value.astimezone(zoneinfo.ZoneInfo(detail))


def _member(kind: Any, value: Any) -> Any:
    for member in kind.__members__.values():
        if member._value_ == value:
            return member
    if issubclass(kind, enum.Flag):
        return kind(value)
    raise LookupError(value)


def _filled(instance: Any, known: Class, fields: dict[str, Any]) -> Any:
    for name, item in fields.items():
        if name in known.slots:
            with suppress(AttributeError):  # read-only, and set already from the arguments
                known.slots[name].__set__(instance, item)
        else:
            object.__getattribute__(instance, "__dict__")[name] = item
    return instance


def _name_of(plain: Any, shape: Any) -> str:
    label = str(shape[0] if isinstance(shape, list) and shape else shape)
    return str(plain)[:80] if label == LOST else label.replace(":", ".")[:120] or "a container"
