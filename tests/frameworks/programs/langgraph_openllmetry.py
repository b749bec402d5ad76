"""LangGraph under OpenLLMetry, which instruments both LangChain and the `openai` client."""

import sys

from graph import build
from tools import get_weather, read_file
from traceloop.sdk import Traceloop

from otel_agent import AgentSpanExporter

Traceloop.init(app_name="assistant", exporter=AgentSpanExporter(), telemetry_enabled=False)

for question in sys.argv[1:]:
    build([get_weather, read_file]).invoke({"messages": [("user", question)]})
