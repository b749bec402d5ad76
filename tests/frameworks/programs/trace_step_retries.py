"""Model steps around several real calls: a retry after an error, the best of three, and an embedding."""

import sys
from contextlib import suppress

from openai import BadRequestError, OpenAI
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

import otel_agent
from otel_agent import trace_step

otel_agent.configure(service_name="assistant")
OpenAIInstrumentor().instrument()
client = OpenAI()


def complete(text):
    return client.chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": text}])


@trace_step(kind="model")
def with_retry(text):
    with suppress(BadRequestError):
        complete("Answer during an outage.")
    return complete(text)


@trace_step(kind="model")
def best_of_three(text):
    return [complete(f"{text}, take {take}") for take in range(3)][0]  # noqa: RUF015


@trace_step(kind="model")
def embed(text):
    return client.embeddings.create(model="text-embedding-3-small", input=text)


with otel_agent.step("assistant", kind="agent"):
    for ask in (with_retry, best_of_three, embed):
        ask(sys.argv[1])
