"""The OpenAI Agents SDK under Logfire, whose agent and tool spans follow no convention."""

import sys

import agents
import logfire
from tools import get_weather, read_file

agents.set_trace_processors([])  # the default one uploads to OpenAI
logfire.configure(service_name="assistant", send_to_logfire=False, metrics=False)
logfire.instrument_openai_agents()
logfire.instrument_openai()
tools = [agents.function_tool(get_weather), agents.function_tool(read_file)]

for question in sys.argv[1:]:
    agents.Runner.run_sync(agents.Agent(name="assistant", model="gpt-4o-mini", tools=tools), question)
