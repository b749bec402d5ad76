"""python with_ag2.py "Do I need an umbrella in Taipei?" """

import asyncio
import sys

from ag2 import Agent
from ag2.config import OpenAIConfig
from ag2.middleware.builtin import TelemetryMiddleware
from tools import get_weather, read_file

import otel_agent

otel_agent.configure(service_name="assistant")
telemetry = TelemetryMiddleware(agent_name="assistant", model_name="gpt-4o-mini")
agent = Agent(
    "assistant",
    config=OpenAIConfig(model="gpt-4o-mini"),
    tools=[get_weather, read_file],
    middleware=[telemetry],
)


async def main():
    for question in sys.argv[1:]:
        print((await agent.ask(question)).body)


asyncio.run(main())
