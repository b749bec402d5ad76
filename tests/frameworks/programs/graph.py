from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


def build(tools, wrap_model_call=lambda function: function):
    model = ChatOpenAI(model="gpt-4o-mini").bind_tools(tools)

    @wrap_model_call
    def ask(messages):
        return model.invoke(messages)

    graph = StateGraph(MessagesState)
    graph.add_node("agent", lambda state: {"messages": [ask(state["messages"])]})
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    graph.add_edge(START, "agent")
    graph.add_conditional_edges("agent", tools_condition)
    graph.add_edge("tools", "agent")
    return graph.compile(name="assistant")
