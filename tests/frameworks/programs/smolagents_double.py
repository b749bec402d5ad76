"""smolagents, streamed, with the `openai` client instrumented too."""

import sys

from openinference.instrumentation.openai import OpenAIInstrumentor
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIServerModel, ToolCallingAgent, tool
from tools import get_weather, read_file

import otel_agent

otel_agent.configure(service_name="assistant")
SmolagentsInstrumentor().instrument()
OpenAIInstrumentor().instrument()
model = OpenAIServerModel("gpt-4o-mini")

for question in sys.argv[1:]:
    ToolCallingAgent([tool(get_weather), tool(read_file)], model, stream_outputs=True).run(question)
