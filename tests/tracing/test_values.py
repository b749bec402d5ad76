import base64
import collections
import dataclasses
import datetime
import decimal
import enum
import hashlib
import pathlib
import threading
import types
import uuid

import numpy
import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import otel_agent
from otel_agent import trace_step
from otel_agent.spans import names
from otel_agent.tracing.values.capture import encode
from otel_agent.tracing.values.walker import to_plain
from tests.support.tracing import strict_loads

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4
PNG_TEXT = base64.b64encode(PNG).decode()
PNG_NOTE = f"[media image/png, {len(PNG)} bytes, sha256 {hashlib.sha256(PNG).hexdigest()[:16]}]"


class Colour(enum.Enum):
    RED = "red"


class Verdict(pydantic.BaseModel):
    score: float
    note: str | None = None


@dataclasses.dataclass(slots=True)
class Point:
    x: int


@trace_step
def echo(value):
    return value


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Привет, 臺北", "Привет, 臺北"),
        ({"half\ud83d": ["\udc00!"]}, {"half\ufffd": ["\ufffd!"]}),
        ([float("nan"), {"x": float("-inf")}], ["NaN", {"x": "-Infinity"}]),
        ([2**53, 2**53 + 1, -(2**70)], [2**53, str(2**53 + 1), str(-(2**70))]),
        pytest.param(1 << 20_000, "0x1" + "0" * 5000, id="huge"),
        (Verdict(score=float("nan")), {"score": "NaN"}),
        ((Point(1), Colour.RED, {3, 1, 2}), [{"x": 1}, "red", [1, 2, 3]]),
        ({1: "a", (2, 3): "b", None: "c"}, {"1": "a", "[2,3]": "b", "null": "c"}),
        ({1: "a", "1": "b"}, {"1": "a", "1 (1)": "b"}),
        (collections.namedtuple("Pair", "a b")(1, 2), {"a": 1, "b": 2}),
        (collections.Counter("aab"), {"a": 2, "b": 1}),
        (types.SimpleNamespace(a=b"bytes"), {"a": "bytes"}),
        (datetime.datetime(2026, 1, 2, 3, tzinfo=datetime.UTC), "2026-01-02T03:00:00+00:00"),
        ([decimal.Decimal("1.10"), pathlib.PurePosixPath("/a/b")], ["1.10", "/a/b"]),
        (uuid.UUID(int=5), "00000000-0000-0000-0000-000000000005"),
        (
            [numpy.int64(3), numpy.float32(0.5), numpy.bool_(True), numpy.eye(2)],
            [3, 0.5, True, [[1, 0], [0, 1]]],
        ),
        ([dict, len], ["<type dict>", "<builtin_function_or_method len>"]),
        (PNG, PNG_NOTE),
        ({"b64_json": PNG_TEXT}, {"b64_json": PNG_NOTE}),
        ({"url": f"data:image/png;base64,{PNG_TEXT}"}, {"url": PNG_NOTE}),
        ({"media_type": "image/png", "data": PNG_TEXT}, {"media_type": "image/png", "data": PNG_NOTE}),
    ],
)
def test_values_are_recorded_as_strict_json(recorded, value, expected):
    assert echo(value) is value
    assert recorded.output() == expected


def test_none_of_a_values_own_code_runs(recorded):
    touched = []

    def touch(*_):
        touched.append(True)
        raise RuntimeError

    hooks = [
        "__repr__",
        "__str__",
        "__iter__",
        "__len__",
        "__getattr__",
        "__deepcopy__",
        "__bool__",
        "__eq__",
    ]
    Touchy = type(
        "Touchy", (), dict.fromkeys([*hooks, "model_dump", "to_dict"], touch) | {"size": property(touch)}
    )
    TouchyList = type("TouchyList", (list,), dict.fromkeys(hooks, touch))

    @dataclasses.dataclass
    class Job:
        name: str
        client: object
        lock: object
        rest: object

    numbers = (number for number in range(3))
    echo([Job("sync", Touchy(), threading.Lock(), numbers), TouchyList([1])])
    job, items = recorded.output()
    assert not touched
    assert list(numbers) == [0, 1, 2]
    assert (job["name"], items) == ("sync", [1])
    assert "Touchy at 0x" in job["client"]


def test_cycles_deep_nesting_and_blow_ups_are_bounded(recorded):
    cycle = {"name": "a"}
    cycle["self"] = cycle
    deep = doubling = []
    for _ in range(5000):
        deep = [deep]
    for _ in range(60):
        doubling = [doubling, doubling]

    trace_step("odd")(lambda **values: None)(cycle=cycle, deep=deep, doubling=doubling)
    assert recorded.input()["cycle"] == {"name": "a", "self": "<cycle>"}
    assert len(recorded.attributes()[names.INPUT]) <= 1 << 20
    assert recorded.attributes()[names.CUT] == [names.INPUT]


def test_a_large_array_is_summarised(recorded):
    echo(numpy.zeros((4000, 4000)))
    assert recorded.output().startswith("<ndarray float64 (4000, 4000)")


@pytest.mark.parametrize("value", ["word " * 209_700, ["ab"] * 209_700], ids=["text", "list"])
def test_a_value_just_under_a_mebibyte_is_whole(recorded, value):
    echo(value)
    assert recorded.output() == value
    assert names.OUTPUT not in recorded.attributes().get(names.CUT, [])


def test_a_larger_value_is_cut_visibly_and_spares_its_neighbours(recorded):
    echo({"page": "字" * 3_000_000, "url": "https://example.com/a"})
    assert len(recorded.attributes()[names.OUTPUT].encode()) <= 1 << 20
    assert "…[cut" in recorded.output()["page"]
    assert recorded.output()["url"] == "https://example.com/a"
    assert names.OUTPUT in recorded.attributes()[names.CUT]


def test_the_limit_can_be_set_and_a_cut_never_shows_half_a_key(recorded):
    otel_agent.configure(max_value_bytes=300)
    key = "sk-" + "proj-" + "Zq8mW3vT7yLk2Rb9Xc4Nd6Hf1Js5Pg0AeUo"
    for padding in range(180, 320, 7):
        echo("x" * padding + f" {key} " + "y" * 9000)
    assert all(len(span["attributes"][names.OUTPUT].encode()) <= 300 for span in recorded.spans())
    assert "Zq8" not in recorded.text()


def test_secrets_in_a_nested_config_object_are_masked(recorded):
    class Cloud:
        def __init__(self):
            self.region = "eu"
            self.secret_access_key = "hunter2-hunter2"

    echo(types.SimpleNamespace(cloud=Cloud(), pin=pydantic.SecretStr("hunter3")))
    assert recorded.output()["cloud"]["region"] == "eu"
    assert "hunter" not in recorded.text()


leaves = st.none() | st.integers() | st.floats() | st.binary() | st.text(st.characters()) | st.datetimes()
anything = st.recursive(
    leaves,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(leaves, inner) | st.sets(leaves),
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(anything)
def test_any_value_encodes_as_strict_json(value):
    text = encode(to_plain(value))
    strict_loads(text.encode())
    assert " at 0x" not in text
