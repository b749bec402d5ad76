import asyncio
import datetime
import enum
from typing import Literal

import pydantic
import pytest

from otel_agent import GuardrailExceeded, Toolbox, flush, guard, replay, trace_step
from tests.support.guarded import kinds_of, the_run
from tests.support.model_server import ModelServer, Reply, ToolCall


@trace_step(kind="tool")
def get_weather(city: str, days: int = 1, unit: Literal["C", "F"] = "C"):
    return f"{city}: rain for {days + 0} days"


def divide(a: float, b: float):
    return a / b


toolbox = Toolbox([get_weather, divide])


def test_calls_by_name(recorded):
    assert toolbox.call("get_weather", {"city": "臺北", "days": "2"}) == "臺北: rain for 2 days"
    assert toolbox.call("divide", '{"a": 1, "b": 4}') == 0.25
    assert [span["name"] for span in recorded.spans()] == ["execute_tool get_weather", "execute_tool divide"]


def test_takes_each_providers_tool_call():
    hello = [{"role": "user", "content": "Hello"}]
    with ModelServer(lambda request: Reply(tool_calls=[ToolCall("divide", {"a": 6, "b": 3})])) as server:
        openai, anthropic, gemini = server.openai(), server.anthropic(), server.gemini()
        calls = [
            openai.chat.completions.create(model="m", messages=hello).choices[0].message.tool_calls[0],
            openai.responses.create(model="m", input="Hello").output[-1],
            anthropic.messages.create(model="m", max_tokens=9, messages=hello).content[-1],
            gemini.models.generate_content(model="m", contents="Hello").function_calls[0],
        ]
    assert [toolbox.call(form) for call in calls for form in (call, call.model_dump())] == [2] * 8


def test_an_invented_name_lists_what_there_is(recorded):
    assert toolbox.call("get_wether", "{not json") == (
        "Error: There is no tool called get_wether. Available: "
        "get_weather(city: str, days: int = ..., unit: Literal['C', 'F'] = ...), divide(a: float, b: float)."
    )
    assert (the_run(recorded).tool_errors, kinds_of(the_run(recorded))) == (1, ["unknown_tool"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ('{"city": ', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('["Oslo"]', "not a JSON object"),
        ("", "missing a required argument: 'city'"),
        ({"city": "Oslo", "town": "Bergen"}, "unexpected keyword argument 'town'"),
        ({"city": "Oslo", "days": "many"}, "Bad argument days"),
        ({"city": "Oslo", "unit": "K"}, "Bad argument unit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_arguments_say_how_to_call_it(recorded, arguments, words):
    answer = toolbox.call("get_weather", arguments)
    assert words in answer and "Call it as get_weather(city: str" in answer
    assert recorded.attributes("get_weather")["error.type"] == "BadArguments"


def test_a_plain_function_returns_its_error_and_a_step_keeps_its_own_setting():
    assert toolbox.call("divide", {"a": 1, "b": 0}).startswith("Error: ZeroDivisionError")
    with pytest.raises(TypeError, match="len"):
        Toolbox({"size": trace_step(kind="tool")(lambda thing: len(thing))}).call("size", {"thing": 1})


def test_async_tools():
    box = Toolbox(divide)

    @box.add
    async def fetch(url: str):
        return url.upper()

    assert asyncio.run(box.acall("fetch", {"url": "a"})) == "A"
    assert asyncio.run(box.acall("divide", {"a": 1, "b": 1})) == 1
    with pytest.raises(TypeError, match="acall"):
        box.call("fetch", {"url": "a"})


def test_two_tools_cannot_share_a_name():
    with pytest.raises(ValueError, match="divide"):
        Toolbox(divide, divide)


def test_a_guard_stops_a_model_that_keeps_inventing_a_tool():
    with pytest.raises(GuardrailExceeded) as caught, guard(max_repeats=3):
        for _ in range(9):
            toolbox.call("fly", {})
    assert caught.value.spent.steps == 3


def test_a_run_with_a_models_mistakes_can_be_replayed():
    @trace_step(kind="agent")
    def assistant():
        return [
            toolbox.call("fly"),
            toolbox.call("divide", {"a": 1}),
            toolbox.call("divide", {"a": 1, "b": 2}),
        ]

    answers = assistant()
    assert flush()
    with replay("last"):
        assert assistant() == answers


def test_on_error_return_gives_the_model_a_line_and_the_span_the_traceback(recorded):
    @trace_step(kind="tool", on_error="return")
    def read_file(path):
        raise FileNotFoundError(f"{path} is missing")

    assert read_file("a.txt") == "Error: FileNotFoundError: a.txt is missing"
    span = recorded.one()
    assert span["status"] == "error"
    assert "in read_file" in span["events"][0]["attributes"]["exception.stacktrace"]


def test_max_output_caps_what_the_model_gets_visibly(recorded):
    dump = trace_step("dump", kind="tool", max_output=200)(lambda size: {"rows": ["row"] * size})
    assert dump(2) == {"rows": ["row", "row"]}
    capped = dump(20_000)
    assert len(capped) <= 200 and capped.endswith("…[cut from 120010 characters]")
    assert len(recorded.spans()[-1]["attributes"]["gen_ai.tool.call.result"]) == 120_010


def test_arguments_arrive_as_the_classes_that_they_are_annotated_with():
    class Place(pydantic.BaseModel):
        city: str

    class Unit(enum.Enum):
        CELSIUS = "c"

    def forecast(places: list[Place], day: datetime.date, unit: Unit):
        return places[0].city, day.year, unit

    toolbox = Toolbox(forecast)
    arguments = {"places": [{"city": "Oslo"}], "day": "2027-01-02", "unit": "c"}
    assert toolbox.call("forecast", arguments) == ("Oslo", 2027, Unit.CELSIUS)
    assert toolbox.call("forecast", arguments | {"places": [{}]}) == (
        "Error: Bad argument places for forecast: city Field required - at `$[0]`. "
        "Call it as forecast(places: list[Place], day: date, unit: Unit)."
    )
