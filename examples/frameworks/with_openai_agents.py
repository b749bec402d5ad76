"""python with_openai_agents.py "Do I need an umbrella in Taipei?" """

import sys

from agents import Agent, Runner, function_tool
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from tools import get_weather, read_file

import otel_agent

otel_agent.configure(service_name="assistant")
OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)

tools = [function_tool(get_weather), function_tool(read_file)]
agent = Agent(name="assistant", model="gpt-4o-mini", tools=tools)

for question in sys.argv[1:]:
    print(Runner.run_sync(agent, question).final_output)
