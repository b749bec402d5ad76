"""One call, as each dialect writes it, alone and seen by two."""

import json
from itertools import permutations

import pytest

from otel_agent.spans.model_names import plain_name
from otel_agent.spans.record import Span
from tests.support.totals import analyse_spans

MODEL = "gpt-4o-mini"
CALL = {
    "conventions": {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": MODEL,
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 100,
        "gen_ai.usage.cache_read.input_tokens": 400,
    },
    "openinference": {
        "openinference.span.kind": "LLM",
        "llm.model_name": MODEL + "-2024-07-18",
        "llm.token_count.prompt": 1000,
        "llm.token_count.completion": 100,
        "llm.token_count.prompt_details.cache_read": 400,
    },
    "openllmetry": {
        "llm.request.type": "chat",
        "gen_ai.request.model": MODEL,
        "gen_ai.usage.prompt_tokens": "1000",
        "gen_ai.usage.completion_tokens": 100.0,
        "gen_ai.usage.cache_read_input_tokens": 400,
    },
    "vercel": {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.id": MODEL,
        "ai.usage.inputTokens": 1000,
        "ai.usage.outputTokens": 100,
        "ai.usage.cachedInputTokens": 400,
    },
    "mlflow": {
        "mlflow.spanType": json.dumps("CHAT_MODEL"),
        "mlflow.llm.model": json.dumps(MODEL),
        "mlflow.chat.tokenUsage": json.dumps(
            {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100, "cache_read_input_tokens": 400}
        ),
    },
    "langfuse": {
        "langfuse.observation.type": "generation",
        "langfuse.observation.model.name": MODEL,
        "langfuse.observation.usage_details": json.dumps(
            {"input": 600, "output": 100, "input_cached_tokens": 400}
        ),
    },
}
COST = (600 * 0.15 + 400 * 0.075 + 100 * 0.6) / 1e6


def run_of(*parts):
    """Each part is a parent's place (the root's is 0) and attributes. Each span lies within the last."""
    start = 1_790_000_000 * 10**9
    ids = {None: None} | {place: f"{place + 1:016x}" for place in range(len(parts) + 1)}
    spans = [
        Span(
            1, "ab" * 16, ids[place], ids[parent], "s", start + place, start + 10**9 - place, "ok", facts, {}
        )
        for place, (parent, facts) in enumerate([(None, {}), *parts])
    ]
    (analysed,) = analyse_spans(spans)
    return analysed.run


@pytest.mark.parametrize(("one", "other"), list(permutations(CALL, 2)))
def test_two_dialects_without_scopes_count_each_call_once(one, other):
    a, b = CALL[one], CALL[other]
    child, sibling, cousin = [(0, a), (1, b)], [(0, a), (0, b)], [(0, {}), (1, a), (0, b)]
    for parts, calls in [(child, 1), (sibling, 1), (cousin, 1), (sibling * 3, 3), ([(0, a)] * 3, 3)]:
        run = run_of(*parts)
        assert (run.model_calls, run.cost_usd) == (calls, pytest.approx(calls * COST))


@pytest.mark.parametrize(
    "zeros",
    [
        CALL["langfuse"] | {"langfuse.observation.usage_details": '{"input": 0, "output": 0, "total": 0}'},
        CALL["mlflow"] | {"mlflow.chat.tokenUsage": '{"input_tokens": 0, "output_tokens": 0}'},
    ],
)
def test_a_usage_of_zeros_is_unknown_and_not_free(zeros):
    run = run_of((0, zeros))
    assert (run.usage, run.cost_usd, run.unpriced_calls) == (None, None, 1)


@pytest.mark.parametrize("absent", ["llm.token_count.prompt", "llm.token_count.completion"])
def test_a_count_that_is_left_out_follows_from_the_total(absent):
    facts = CALL["openinference"] | {"llm.token_count.total": 1100}
    del facts[absent]
    assert run_of((0, facts)).cost_usd == pytest.approx(COST)


@pytest.mark.parametrize(
    "spellings",
    [
        ["claude-sonnet-4-5", "anthropic/claude-sonnet-4.5", "claude-sonnet-4-5@20250929"],
        ["claude-3-5-sonnet", "claude-3-5-sonnet-v2@20241022", "anthropic.claude-3-5-sonnet-20241022-v2:0"],
        ["gpt-3.5-turbo", "azure/gpt-35-turbo", "GPT-3.5-Turbo-0125"],
    ],
)
def test_resellers_spellings_of_a_model_are_one_name(spellings):
    assert {plain_name(name) for name in spellings} == {spellings[0]}
