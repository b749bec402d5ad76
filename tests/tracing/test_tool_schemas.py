"""Frameworks derive the same tool from a function, decorated or not."""

from __future__ import annotations

from typing import Literal

import agents
import pydantic
import pydantic_ai
import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool

from otel_agent import trace_step


class Place(pydantic.BaseModel):
    city: str


def forecast(place: Place, unit: Literal["C", "F"] = "C") -> str:
    """Get the forecast.

    Args:
        place: Where to look.
        unit: The scale.
    """
    return place.city


async def async_forecast(place: Place, days: int = 1) -> str:
    """Get the forecast later."""
    return place.city


def openai_agents_view(function):
    made = agents.function_tool(function)
    return made.name, made.description, made.params_json_schema


@pytest.mark.parametrize("function", [forecast, async_forecast])
@pytest.mark.parametrize(
    "view",
    [
        lambda function: pydantic_ai.Tool(function).tool_def,
        lambda function: tool(function).tool_call_schema.model_json_schema(),
        openai_agents_view,
    ],
    ids=["pydantic-ai", "langchain", "openai-agents"],
)
def test_the_schema_is_the_same(function, view):
    assert view(trace_step(kind="tool")(function)) == view(function)


def test_a_chain_passes_no_argument_that_was_not_declared(recorded):
    assert RunnableLambda(trace_step(forecast)).invoke(Place(city="Taipei")) == "Taipei"
    assert recorded.input() == {"place": {"city": "Taipei"}}
