"""The attribute names under which emitters state each fact.

Emitters mix dialects freely, so a span is never assigned to one. Each fact is taken from the first
of its names that the span has. To support another emitter, add its names here.
"""

from functools import lru_cache
from typing import Final

import msgspec

from otel_agent.spans import names


class Keys(msgspec.Struct, frozen=True):
    """For one set of attribute names: the name that holds each fact, or "" if none does."""

    kinds: tuple[str, ...]  # every name that may tell the kind, the most trusted first
    tool_name: str
    agent_name: str
    step_name: str
    session: str
    user: str
    graph_marks: str
    metadata: str
    provider: str
    model: str
    response_model: str
    request: str
    response_id: str
    tool_call_id: str
    finish_reason: str
    input_tokens: str
    output_tokens: str
    total_tokens: str
    cache_read_tokens: str
    cache_write_tokens: str
    reasoning_tokens: str
    usage_object: str
    printed_usage: str
    service_tier: str
    hour_cache_write_tokens: str
    input: str
    output: str
    input_messages: str
    output_messages: str
    flat_output: str
    system: str
    tools_offered: str
    rare: bool  # whether it has any of RARE


KIND_NAMES: Final = (
    "openinference.span.kind",
    "ai.operationId",
    names.OPERATION,
    "llm.request.type",
    "traceloop.span.kind",
    "langfuse.observation.type",
    "mlflow.spanType",
    "langsmith.span.kind",
    "ag2.span.type",
    "gen_ai.span.kind",
)

FACTS: Final[dict[str, tuple[str, ...]]] = {
    "tool_name": (names.TOOL_NAME, "tool.name", "ai.toolCall.name", "traceloop.entity.name"),
    "agent_name": (names.AGENT_NAME, "agent.name", "agent_name", "ai.telemetry.functionId"),
    "step_name": (names.STEP_NAME, "traceloop.entity.name", "gen_ai.workflow.name", names.DATA_SOURCE_ID),
    "session": (
        "session.id",
        "langfuse.session.id",
        names.CONVERSATION_ID,
        "traceloop.association.properties.session_id",
        "traceloop.association.properties.thread_id",
        "ai.telemetry.metadata.sessionId",
        "mlflow.trace.session",
        "langsmith.trace.session_id",
        "langsmith.metadata.thread_id",
    ),
    "user": (
        names.USER_ID,
        "langfuse.user.id",
        "traceloop.association.properties.user_id",
        "ai.telemetry.metadata.userId",
        "mlflow.trace.user",
        "enduser.id",
    ),
    "graph_marks": (
        "langfuse.observation.metadata.langgraph_node",
        "langsmith.metadata.langgraph_node",
        "langfuse.observation.metadata.ls_integration",
        "langsmith.metadata.ls_integration",
    ),
    "metadata": ("metadata",),
    "printed_usage": ("metadata.usage_object", "output.value"),
    "provider": (
        names.PROVIDER,
        "llm.provider",
        "ai.model.provider",
        "gen_ai.system",
        "llm.system",
        "mlflow.llm.provider",
    ),
    "model": (
        names.REQUEST_MODEL,
        "ai.model.id",
        "llm.request.model_name",
        "llm.model_name",
        "embedding.model_name",
        "langfuse.observation.model.name",
        "mlflow.llm.model",
    ),
    "response_model": (names.RESPONSE_MODEL, "ai.response.model", "llm.response.model_name"),
    "request": ("llm.invocation_parameters", "embedding.invocation_parameters", "request_data"),
    "response_id": (names.RESPONSE_ID, "ai.response.id"),
    "tool_call_id": (names.TOOL_CALL_ID, "ai.toolCall.id", "tool.id", "tool_call.id"),
    "finish_reason": (
        names.FINISH_REASONS,
        "llm.finish_reason",
        "ai.response.finishReason",
        "anthropic.message.stop_reason",
        "gen_ai.completion.0.finish_reason",
        "langfuse.observation.metadata.finish_reason",
    ),
    "input_tokens": (
        names.INPUT_TOKENS,
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
        "ai.usage.tokens",
    ),
    "output_tokens": (
        names.OUTPUT_TOKENS,
        "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
    ),
    "total_tokens": (
        "gen_ai.usage.total_tokens",
        "llm.usage.total_tokens",
        "llm.token_count.total",
        "ai.usage.totalTokens",
    ),
    "cache_read_tokens": (
        names.CACHE_READ_TOKENS,
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.cache_read_tokens",
        "gen_ai.usage.cached_tokens",
        "gen_ai.usage.input_tokens.cached",
        "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.usage.details.cache_read_input_tokens",
        "gen_ai.usage.details.cached_tokens",
        "llm.token_count.prompt_details.cache_read",
        "ai.usage.inputTokenDetails.cacheReadTokens",
        "ai.usage.cachedInputTokens",
    ),
    "cache_write_tokens": (
        names.CACHE_WRITE_TOKENS,
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "gen_ai.usage.cache_write_tokens",
        "gen_ai.usage.input_tokens.cache_write",
        "gen_ai.usage.details.cache_write_tokens",
        "gen_ai.usage.details.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    "reasoning_tokens": (
        names.REASONING_TOKENS,
        "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.thinking_tokens",
        "gen_ai.usage.output_tokens.reasoning",
        "gen_ai.usage.details.reasoning_tokens",
        "gen_ai.usage.details.thoughts_tokens",
        "llm.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
        "ai.usage.outputTokenDetails.reasoningTokens",
        "ai.usage.reasoningTokens",
    ),
    "usage_object": (
        "langfuse.observation.usage_details",
        "mlflow.chat.tokenUsage",
        "gen_ai.usage.raw",
        "langsmith.metadata.usage_metadata",
        "response_data",
    ),
    "service_tier": (
        "openai.response.service_tier",
        "gen_ai.openai.response.service_tier",
        "anthropic.response.service_tier",
    ),
    "hour_cache_write_tokens": ("anthropic.usage.cache_creation.ephemeral_1h_input_tokens",),
    "input": (
        names.TOOL_ARGUMENTS,
        names.INPUT,
        "ai.toolCall.args",
        "tool_arguments",
        "gcp.vertex.agent.tool_call_args",
        "gen_ai.retrieval.query.text",
        "input.value",
        "traceloop.entity.input",
        "langfuse.observation.input",
        "mlflow.spanInputs",
        "ai.prompt",
        "ai.value",
        "ai.values",
        "request_data",
        "gen_ai.prompt",
    ),
    "output": (
        names.TOOL_RESULT,
        names.OUTPUT,
        "ai.toolCall.result",
        "tool_response",
        "gcp.vertex.agent.tool_response",
        "gen_ai.retrieval.documents",
        "output.value",
        "traceloop.entity.output",
        "langfuse.observation.output",
        "mlflow.spanOutputs",
        "final_result",
        "ai.response.object",
        "ai.response.text",
        "response_data",
        "gen_ai.completion",
    ),
    "input_messages": (names.INPUT_MESSAGES, "ai.prompt.messages"),
    "output_messages": (names.OUTPUT_MESSAGES, "ai.response.toolCalls"),
    "flat_output": ("llm.output_messages.0.message.role", "gen_ai.completion.0.role"),
    "system": (names.SYSTEM_INSTRUCTIONS,),
    "tools_offered": (names.TOOL_DEFINITIONS, "ai.prompt.tools", "mlflow.chat.tools"),
}

LOGFIRE_TYPE: Final = "logfire.span_type"
TOOL_STATUS: Final = "gen_ai.tool.status"
LANGFUSE_LEVEL: Final = "langfuse.observation.level"
LANGFUSE_MESSAGE: Final = "langfuse.observation.status_message"
LANGFUSE_ROOT: Final = "langfuse.internal.is_app_root"

# Few spans have any of these, so one test spares the rest from looking for each.
RARE: Final = frozenset(
    {
        names.ERROR_TYPE,
        names.ENDING,
        names.WRITER,
        names.OUTPUT_SIZE,
        names.UNRECORDED,
        names.GUARD_REASON,
        names.REPEATS_ALLOWED,
        names.EXPECTED_TOOLS,
        names.PLANNED_STEPS,
        names.REPLAY_SOURCE,
        names.REPLAYED,
        names.TURN_SENDER,
        names.EVALUATION_NAME,
        TOOL_STATUS,
        LANGFUSE_LEVEL,
        LANGFUSE_ROOT,
    }
)

KNOWN: Final = RARE.union(KIND_NAMES, *FACTS.values())


@lru_cache(maxsize=1024)
def keys_among(present: frozenset[str]) -> Keys:
    """`present` is `KNOWN.intersection(attributes)`. An emitter has few such sets, so each is solved once."""
    return Keys(
        kinds=tuple(name for name in KIND_NAMES if name in present),
        rare=not RARE.isdisjoint(present),
        **{fact: next((name for name in named if name in present), "") for fact, named in FACTS.items()},
    )
