"""python with_smolagents.py "Do I need an umbrella in Taipei?" """

import sys

from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIServerModel, ToolCallingAgent, tool
from tools import get_weather, read_file

import otel_agent

otel_agent.configure(service_name="assistant")
SmolagentsInstrumentor().instrument()

model = OpenAIServerModel("gpt-4o-mini")
agent = ToolCallingAgent([tool(get_weather), tool(read_file)], model, name="assistant")

for question in sys.argv[1:]:
    print(agent.run(question))
