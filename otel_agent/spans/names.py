"""The attribute and event names that we write. Other emitters' names are in `dialects`."""

from typing import Final

SCOPE: Final = "otel_agent"

# OpenTelemetry's conventions. The semconv package deprecates its GenAI constants and lacks some.
SERVICE_NAME: Final = "service.name"
USER_ID: Final = "user.id"
ERROR_TYPE: Final = "error.type"
EXCEPTION_EVENT: Final = "exception"
EXCEPTION_TYPE: Final = "exception.type"
EXCEPTION_MESSAGE: Final = "exception.message"
EXCEPTION_STACKTRACE: Final = "exception.stacktrace"

OPERATION: Final = "gen_ai.operation.name"
CONVERSATION_ID: Final = "gen_ai.conversation.id"
AGENT_NAME: Final = "gen_ai.agent.name"
DATA_SOURCE_ID: Final = "gen_ai.data_source.id"

PROVIDER: Final = "gen_ai.provider.name"
REQUEST_PREFIX: Final = "gen_ai.request."  # then a setting, such as temperature
REQUEST_MODEL: Final = "gen_ai.request.model"
REQUEST_STREAM: Final = "gen_ai.request.stream"
RESPONSE_MODEL: Final = "gen_ai.response.model"
RESPONSE_ID: Final = "gen_ai.response.id"
FINISH_REASONS: Final = "gen_ai.response.finish_reasons"
TIME_TO_FIRST_CHUNK: Final = "gen_ai.response.time_to_first_chunk"
EMBEDDING_DIMENSIONS: Final = "gen_ai.embeddings.dimension.count"
INPUT_MESSAGES: Final = "gen_ai.input.messages"
OUTPUT_MESSAGES: Final = "gen_ai.output.messages"
SYSTEM_INSTRUCTIONS: Final = "gen_ai.system_instructions"
TOOL_DEFINITIONS: Final = "gen_ai.tool.definitions"

INPUT_TOKENS: Final = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS: Final = "gen_ai.usage.output_tokens"
CACHE_READ_TOKENS: Final = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS: Final = "gen_ai.usage.cache_write.input_tokens"
REASONING_TOKENS: Final = "gen_ai.usage.reasoning.output_tokens"

TOOL_NAME: Final = "gen_ai.tool.name"
TOOL_CALL_ID: Final = "gen_ai.tool.call.id"
TOOL_ARGUMENTS: Final = "gen_ai.tool.call.arguments"  # JSON: parameter name to value
TOOL_RESULT: Final = "gen_ai.tool.call.result"  # JSON

EVALUATION_NAME: Final = "gen_ai.evaluation.name"
EVALUATION_VALUE: Final = "gen_ai.evaluation.score.value"
EVALUATION_LABEL: Final = "gen_ai.evaluation.score.label"
EVALUATION_EXPLANATION: Final = "gen_ai.evaluation.explanation"

# Ours. Tools and agents carry their name, and tools their values, under the conventions' keys instead.
STEP_NAME: Final = "otel_agent.step.name"
INPUT: Final = "otel_agent.input"  # JSON: parameter name to value
UNRECORDED: Final = "otel_agent.input.unrecorded"  # a keyed fingerprint of `self` and excluded arguments
OUTPUT: Final = "otel_agent.output"  # JSON; for a generator or stream, the list of its items
OUTPUT_TYPES: Final = "otel_agent.output.types"  # JSON: the Python types that replay gives back
OUTPUT_FORM: Final = "otel_agent.output.form"  # set when the output came in pieces
OUTPUT_PARSING: Final = "otel_agent.output.parsing"  # JSON: what an SDK's stream helper was to parse
OUTPUT_AWAITED: Final = "otel_agent.output.awaited"  # a plain function returned it as a coroutine
OUTPUT_RETURNED: Final = "otel_agent.output.returned"  # JSON: a generator's return value and its types
OUTPUT_SIZE: Final = "otel_agent.output.size"  # characters that the caller got, if not those recorded
CUT: Final = "otel_agent.cut"  # the keys of the values that are not whole
ERROR_DETAILS: Final = "otel_agent.error.details"  # JSON: what replay needs to raise it again
ENDING: Final = "otel_agent.ending"  # a `step.Ending`
WRITER: Final = "otel_agent.writer"  # on an announcement: the journal writer that made it

GUARD_SPAN: Final = "guard"  # the name of the root that holds a guard's block together
GUARD_REASON: Final = "otel_agent.guard.reason"
GUARD_MESSAGE: Final = "otel_agent.guard.message"
GUARD_WARN_ONLY: Final = "otel_agent.guard.warn_only"
REPEATS_ALLOWED: Final = "otel_agent.repeats_allowed"  # on a tool that is exempt from the loop rule
EXPECTED_TOOLS: Final = "otel_agent.expect.tools"
EXPECTED_IN_ORDER: Final = "otel_agent.expect.ordered"
PLANNED_STEPS: Final = "otel_agent.plan.steps"
UNKNOWN_TOOL_ERROR: Final = "UnknownTool"  # the `error.type` of a call to a tool that does not exist

REPLAY_SOURCE: Final = "otel_agent.replay.source"  # the id of the recorded run
MASK_CHECK: Final = "otel_agent.mask_check"  # beside masked arguments: equal under the same masking key
REPLAYED: Final = "otel_agent.replayed"  # on a step whose body did not run

TURN_SENDER: Final = "otel_agent.turn.sender"  # the turn's content is in OUTPUT
TURN_RECIPIENT: Final = "otel_agent.turn.recipient"
TURN_ROUND: Final = "otel_agent.turn.round"
TURN_IS_FUNCTION_CALL: Final = "otel_agent.turn.is_function_call"

LOG_EVENT: Final = "log"
LOG_LEVEL: Final = "otel_agent.log.level"
LOG_LOGGER: Final = "otel_agent.log.logger"
LOG_MESSAGE: Final = "otel_agent.log.message"


def value_keys(kind: str) -> tuple[str, str]:
    """Where a step of this kind has its input and its output."""
    return (TOOL_ARGUMENTS, TOOL_RESULT) if kind == "tool" else (INPUT, OUTPUT)
