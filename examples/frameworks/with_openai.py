"""python with_openai.py "Do I need an umbrella in Taipei?" """

import sys

import chat_loop
from openai import OpenAI
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from tools import get_weather, read_file

import otel_agent
from otel_agent import trace_step

otel_agent.configure(service_name="assistant")
OpenAIInstrumentor().instrument()
tools = [trace_step(tool, kind="tool") for tool in (get_weather, read_file)]


@trace_step(kind="agent")
def assistant(question):
    return chat_loop.answer(OpenAI(), question, tools)


for question in sys.argv[1:]:
    print(assistant(question))
