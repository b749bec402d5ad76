"""What tests of guards and findings share: a priced model's reply, and the journal's runs as analysed."""

import msgspec

from otel_agent.spans.record import Span
from tests.support.totals import analyse_spans


def reply(text="ok", input_tokens=1000, output_tokens=100, model="gpt-4o", id="chatcmpl-1", finish="stop"):
    """On gpt-4o the default costs $0.0035."""
    message = {"role": "assistant", "content": text}
    return {
        "id": id,
        "object": "chat.completion",
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": input_tokens, "completion_tokens": output_tokens},
    }


def records_in(recorded):
    return msgspec.convert(recorded.spans(), list[Span])


def runs_in(recorded):
    return [analysed.run for analysed in analyse_spans(records_in(recorded))]


def the_run(recorded):
    (run,) = runs_in(recorded)
    return run


def kinds_of(run):
    return [finding.kind for finding in run.findings]
