"""python with_openllmetry.py "Do I need an umbrella in Taipei?" """

import sys

import chat_loop
from openai import OpenAI
from tools import get_weather, read_file
from traceloop.sdk import Traceloop
from traceloop.sdk.decorators import agent, tool

from otel_agent import AgentSpanExporter

Traceloop.init(app_name="assistant", exporter=AgentSpanExporter(), telemetry_enabled=False)
tools = [tool()(function) for function in (get_weather, read_file)]


@agent()
def assistant(question):
    return chat_loop.answer(OpenAI(), question, tools)


for question in sys.argv[1:]:
    print(assistant(question))
