"""python with_langfuse.py "Do I need an umbrella in Taipei?"

Langfuse also sends each span to the server that its LANGFUSE_ variables name.
"""

import sys

import chat_loop
from langfuse import observe
from langfuse.openai import OpenAI
from tools import get_weather, read_file

import otel_agent

otel_agent.configure(service_name="assistant")
tools = [observe(tool, as_type="tool") for tool in (get_weather, read_file)]


@observe(as_type="agent")
def assistant(question):
    return chat_loop.answer(OpenAI(), question, tools)


for question in sys.argv[1:]:
    print(assistant(question))
