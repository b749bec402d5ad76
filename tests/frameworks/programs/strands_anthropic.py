"""Strands with the current conventions, on Anthropic, whose SDK adds a span of its own."""

import os
import sys

from strands import Agent, tool
from strands.models.anthropic import AnthropicModel
from tools import get_weather, read_file

import otel_agent

os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
otel_agent.configure(service_name="assistant")

for question in sys.argv[1:]:
    model = AnthropicModel(model_id="claude-sonnet-4-5", max_tokens=100)
    Agent(name="assistant", model=model, tools=[tool(get_weather), tool(read_file)])(question)
