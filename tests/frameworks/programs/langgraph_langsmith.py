"""LangGraph with LangSmith's own OpenTelemetry spans, and nothing sent to LangSmith."""

import os
import sys

from graph import build
from langchain_core.tracers.langchain import wait_for_all_tracers
from tools import get_weather, read_file

import otel_agent

os.environ.update(
    LANGCHAIN_TRACING_V2="true",
    LANGSMITH_TRACING="true",
    LANGSMITH_OTEL_ENABLED="true",
    LANGSMITH_OTEL_ONLY="true",
    LANGSMITH_ENDPOINT=os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"],
    LANGSMITH_API_KEY="scripted",
)
otel_agent.configure(service_name="assistant")

build([get_weather, read_file]).invoke({"messages": [("user", sys.argv[1])]})
wait_for_all_tracers()
