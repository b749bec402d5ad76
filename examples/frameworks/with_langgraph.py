"""python with_langgraph.py "Do I need an umbrella in Taipei?" """

import sys

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation.langchain import LangChainInstrumentor
from tools import get_weather, read_file

import otel_agent

otel_agent.configure(service_name="assistant")
LangChainInstrumentor().instrument()

model = ChatOpenAI(model="gpt-4o-mini", stream_usage=True).bind_tools([get_weather, read_file])
graph = StateGraph(MessagesState)
graph.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([get_weather, read_file], handle_tool_errors=True))
graph.add_edge(START, "agent")
graph.add_conditional_edges("agent", tools_condition)
graph.add_edge("tools", "agent")
assistant = graph.compile(name="assistant")

for question in sys.argv[1:]:
    print(assistant.invoke({"messages": [("user", question)]})["messages"][-1].content)
