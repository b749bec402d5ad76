"""python with_logfire.py "Do I need an umbrella in Taipei?" """

import sys

import chat_loop
import logfire
from openai import OpenAI
from tools import get_weather, read_file

import otel_agent
from otel_agent import trace_step

logfire.configure(service_name="assistant", send_to_logfire=False, metrics=False)
logfire.instrument_openai()
otel_agent.configure(otlp_endpoint=False)  # Logfire itself sends to OTEL_EXPORTER_OTLP_ENDPOINT
tools = [trace_step(tool, kind="tool") for tool in (get_weather, read_file)]


@trace_step(kind="agent")
def assistant(question):
    return chat_loop.answer(OpenAI(), question, tools)


for question in sys.argv[1:]:
    print(assistant(question))
