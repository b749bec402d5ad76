"""@trace_step around a graph and inside its nodes, with two instrumentors: three spans a model call."""

import sys

from graph import build
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor
from tools import get_weather, read_file

import otel_agent
from otel_agent import trace_step

otel_agent.configure(service_name="assistant")
LangChainInstrumentor().instrument()
OpenAIInstrumentor().instrument()
graph = build([trace_step(tool, kind="tool") for tool in (get_weather, read_file)], trace_step(kind="model"))


@trace_step(kind="agent")
def assistant(question):
    return graph.invoke({"messages": [("user", question)]})["messages"][-1].content


for question in sys.argv[1:]:
    assistant(question)
