"""One name for a model, whatever date, route or region its callers add."""

import re
from functools import lru_cache

_ROUTE = re.compile(
    r"^(?:(?:openai|anthropic|azure|azure_ai|google|gemini|vertex_ai|bedrock|converse|models|mistral|groq"
    r"|deepseek|xai|x-ai|cohere|openrouter|litellm|litellm_proxy)[/:])+"
)
_BEDROCK = re.compile(
    r"^(?:(?:us|eu|apac|jp|au|global|us-gov)\.)?(?:anthropic|amazon|meta|mistral|cohere|openai)\."
    r"(?P<model>.+?)(?:-v\d+)?(?::\d+)?$"
)
_MONTH, _DAY = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATE = re.compile(
    rf"[-@](?:20\d\d-?{_MONTH}-?{_DAY}|{_MONTH}-?{_DAY}|{_MONTH}-20\d\d|2[3-9]{_MONTH}|00\d|latest)$"
)
# Anthropic's alias for claude-sonnet-4-20250514 is claude-sonnet-4-0.
_ZERO_MINOR = re.compile(r"^(claude-[a-z]+-\d+)-0$")
_REVISION = re.compile(r"-v\d$")


def without_route(name: str) -> str:
    """`openai/gpt-4o` is `gpt-4o`."""
    return _ROUTE.sub("", name) or name


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`gpt-4o-mini-2024-07-18` and `openai/gpt-4o-mini` are both `gpt-4o-mini`."""
    bare = _BEDROCK.sub(r"\g<model>", without_route(name))
    if "embedding" in bare and bare[-4:-1] == "-00":
        return bare  # text-embedding-004 and text-embedding-005 are different models
    bare = _DATE.sub("", bare)
    if bare.lower().startswith("claude-"):
        # OpenRouter writes 4.5 for 4-5, and Vertex AI adds a revision.
        bare = _ZERO_MINOR.sub(r"\1", _REVISION.sub("", bare.lower()).replace(".", "-"))
    elif bare.lower().startswith("gpt-"):
        bare = bare.lower().replace("gpt-35-", "gpt-3.5-")  # Azure's names have no dots
    return bare or name
