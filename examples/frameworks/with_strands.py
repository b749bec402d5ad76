"""python with_strands.py "Do I need an umbrella in Taipei?" """

import sys

from strands import Agent, tool
from strands.models.openai import OpenAIModel
from tools import get_weather, read_file

import otel_agent

otel_agent.configure(service_name="assistant")

for question in sys.argv[1:]:
    model = OpenAIModel(model_id="gpt-4o-mini")
    agent = Agent(name="assistant", model=model, tools=[tool(get_weather), tool(read_file)])
    agent(question)
