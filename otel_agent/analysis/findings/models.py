"""Findings about model calls: prompts that swell, and replies that are cut off."""

from collections.abc import Hashable

from otel_agent.analysis import wording
from otel_agent.analysis.findings.case import Case
from otel_agent.analysis.wording import listed
from otel_agent.spans.usage import CHARACTERS_PER_TOKEN, Usage

GROWTH_CALLS = 5
GROWTH_FACTOR = 5
LARGE_PROMPT_TOKENS = 30_000
LARGE_CACHED_PROMPT_TOKENS = 100_000  # a cached history is cheap, until it nears the model's window


def truncated_outputs(case: Case) -> None:
    cut = [
        index
        for index, step, _ in case.model_calls
        if step.finish_reason == "length"
        # A limit of one token is how classifiers ask for a label.
        and (step.usage is None or step.usage.output_tokens != 1)
    ]
    if cut:
        who = listed(case.nodes[index].model or case.nodes[index].step.name for index in cut)
        case.report(
            "truncated_output",
            f"{wording.plural(len(cut), 'reply', 'replies')} from {who} hit the output limit and broke off, "
            f"after {case.cost_of((index, index) for index in cut)}; raise max_tokens, or ask for less at "
            "a time.",
            cut,
        )


def context_growth(case: Case) -> None:
    if len(case.model_calls) < GROWTH_CALLS or case.has("loop"):
        return
    if all(
        not step.usage or step.usage.input_tokens < LARGE_PROMPT_TOKENS for _, step, _ in case.model_calls
    ):
        return
    rising: dict[Hashable, list[tuple[int, Usage]]] = {}
    worst: list[tuple[int, Usage]] = []
    for index, step, asker in case.model_calls:
        if step.usage is None or not step.usage.input_tokens or step.embedding:
            continue
        conversation = (step.name, asker and asker[0])
        calls = rising.get(conversation)
        if calls is None or step.usage.input_tokens < calls[-1][1].input_tokens:
            calls = rising[conversation] = []
        calls.append((index, step.usage))
        if _has_swollen(calls) and (not worst or step.usage.input_tokens > worst[-1][1].input_tokens):
            worst = calls
    if not worst:
        return
    (first, at_first), (last, at_last) = worst[0], worst[-1]
    blamed = sum(
        step.output_size or 0
        for index, step, _ in case.calls
        if first < index < last and index in case.explained
    )
    if 2 * blamed / CHARACTERS_PER_TOKEN < at_last.input_tokens - at_first.input_tokens:
        case.report(
            "context_growth",
            f"The prompt grew from {wording.tokens(at_first.input_tokens)} to "
            f"{wording.tokens(at_last.input_tokens)} tokens over {len(worst):,} model calls, which took "
            f"{case.cost_of((index, index) for index, _ in worst)}; trim or summarise the history, or cap "
            "tool results with max_output=.",
            [index for index, _ in reversed(worst)],
        )


def _has_swollen(calls: list[tuple[int, Usage]]) -> bool:
    first, last = calls[0][1], calls[-1][1]
    is_cached = 2 * last.cache_read_tokens > last.input_tokens
    large = LARGE_CACHED_PROMPT_TOKENS if is_cached else LARGE_PROMPT_TOKENS
    return len(calls) >= GROWTH_CALLS and last.input_tokens >= max(large, GROWTH_FACTOR * first.input_tokens)
