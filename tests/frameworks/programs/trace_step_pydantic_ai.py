"""@trace_step inside a framework's tool spans, and a model step around a whole agent."""

import sys

from pydantic_ai import Agent
from tools import get_weather

import otel_agent
from otel_agent import trace_step

otel_agent.configure(service_name="assistant")
Agent.instrument_all()
agent = Agent("anthropic:claude-sonnet-4-5", name="assistant", tools=[trace_step(get_weather, kind="tool")])


@trace_step(kind="model", model="claude-sonnet-4-5")
def ask(question):
    return agent.run_sync(question).output


ask(sys.argv[1])
