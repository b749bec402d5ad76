"""Identical prompts at once, with equal usage, each seen by two instrumentors; then embeddings."""

import asyncio
import sys

from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

import otel_agent

otel_agent.configure(service_name="assistant")
LangChainInstrumentor().instrument()
OpenAIInstrumentor().instrument()
model, client = ChatOpenAI(model="gpt-4o-mini", stream_usage=True), AsyncOpenAI()


async def stream(text):
    return [chunk async for chunk in model.astream(text)]


@otel_agent.trace_step(kind="agent")
async def assistant(text):
    messages = [{"role": "user", "content": text}]
    await asyncio.gather(
        *(model.ainvoke(text) for _ in range(3)),
        *(stream(text) for _ in range(2)),
        *(client.chat.completions.create(model="gpt-4o-mini", messages=messages) for _ in range(2)),
        *(client.embeddings.create(model="text-embedding-3-small", input=text) for _ in range(2)),
    )


asyncio.run(assistant(sys.argv[1]))
