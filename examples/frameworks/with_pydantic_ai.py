"""python with_pydantic_ai.py "Do I need an umbrella in Taipei?" """

import sys

import tools
from pydantic_ai import Agent, ModelRetry

import otel_agent

otel_agent.configure(service_name="assistant")
Agent.instrument_all()

agent = Agent("anthropic:claude-sonnet-4-5", name="assistant", tools=[tools.get_weather])


@agent.tool_plain(retries=5)
def read_file(path: str) -> str:
    """Read a text file."""
    try:
        return tools.read_file(path)
    except FileNotFoundError as error:
        raise ModelRetry(str(error)) from error


for question in sys.argv[1:]:
    print(agent.run_sync(question).output)
