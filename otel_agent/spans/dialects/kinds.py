"""Which kind of step a span is."""

import re
from typing import Final, Literal

from otel_agent.spans.dialects.vocabulary import Keys
from otel_agent.spans.record import Attributes

# Finer than `step.Kind`: embeddings are model calls, and workflows are agents.
Role = Literal["agent", "workflow", "model", "embedding", "tool", "plan", "retrieval", "step"]

_WORDS: Final[dict[Role, str]] = {
    "model": (
        "chat text_completion generate_content completion llm chat_model generation"
        " ai.generateText.doGenerate ai.streamText.doStream"
        " ai.generateObject.doGenerate ai.streamObject.doStream"
    ),
    "embedding": "embeddings embedding ai.embed.doEmbed ai.embedMany.doEmbed",
    "tool": "execute_tool tool ai.toolCall",
    "agent": "invoke_agent agent ai.generateText ai.streamText ai.generateObject ai.streamObject",
    "workflow": "invoke_workflow workflow invoke_graph invoke_swarm",
    "plan": "plan",
    "retrieval": "retrieval retriever vector_db_retrieve",
}
_ROLES: Final[dict[str, Role]] = {
    spelling: role
    for role, words in _WORDS.items()
    for word in words.split()
    for spelling in (word, word.upper(), f'"{word.upper()}"')
}

_GRAPH = re.compile(r'(?:^|")(?:langgraph|langchain_create_agent)(?:"|$)')
# Google's ADK adds this span after parallel tools, whose results it repeats.
_ADK_SUMMARY = "execute_tool (merged)"


def role_of(span_name: str, attributes: Attributes, keys: Keys) -> Role:
    for key in keys.kinds:
        word = attributes[key]
        if type(word) is str and word in _ROLES:
            role = _ROLES[word]
            break
    else:
        role = "step" if keys.kinds else _unstated_role(span_name, keys)
    if role == "tool":
        return "step" if span_name == _ADK_SUMMARY else role
    if role == "model":
        # LlamaIndex marks its models' private helpers, such as OpenAI._prepare_chat_with_tools, as calls.
        return "step" if "._" in span_name and not (keys.input_tokens or keys.flat_output) else role
    if (key := keys.graph_marks or keys.metadata) and (role == "agent" or role == "step"):
        return _graph_role(key, attributes[key], role)
    return role


def _unstated_role(span_name: str, keys: Keys) -> Role:
    """Older conventions and hand-written spans name no operation."""
    has_usage = keys.input_tokens or keys.output_tokens or keys.usage_object
    has_model = keys.model or keys.response_model or keys.request
    if keys.tool_name and keys.tool_name != keys.step_name:
        return "tool"
    if keys.agent_name and not (has_usage and has_model):
        return "agent"
    if has_model and (has_usage or keys.provider):
        return "embedding" if "embed" in span_name.lower() else "model"
    return "model" if has_usage and keys.provider else "step"


def _graph_role(key: str, marks: object, role: Role) -> Role:
    """A LangGraph graph is the agent. Its nodes are steps, though one called "agent" is marked as such."""
    if type(marks) is not str:
        return role
    if key.endswith("langgraph_node") or '"langgraph_node"' in marks:
        return "step"
    return "workflow" if _GRAPH.search(marks) else role
