"""Logfire on each API, plain and streamed. It reports a stream as a span and, later, a log."""

import sys

import logfire
from anthropic import Anthropic
from openai import OpenAI

logfire.configure(service_name="assistant", send_to_logfire=False, metrics=False)
logfire.instrument_openai()
logfire.instrument_anthropic()
openai, anthropic = OpenAI(), Anthropic()
messages = [{"role": "user", "content": sys.argv[1]}]

with logfire.span("assistant"):
    openai.embeddings.create(model="text-embedding-3-small", input=sys.argv[1])
    openai.responses.create(model="gpt-4o-mini", input=messages)
    anthropic.messages.create(model="claude-sonnet-4-5", max_tokens=100, messages=messages)
    with_usage = {"stream": True, "stream_options": {"include_usage": True}}
    list(openai.chat.completions.create(model="gpt-4o-mini", messages=messages, **with_usage))
    list(openai.responses.create(model="gpt-4o-mini", input=messages, stream=True))
    list(anthropic.messages.create(model="claude-sonnet-4-5", max_tokens=100, messages=messages, stream=True))
