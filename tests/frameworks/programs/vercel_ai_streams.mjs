// A stream from Anthropic with parallel tools, each of which makes embeddings.
import { createAnthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { embed, embedMany, registerTelemetry, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const provider = new NodeTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
registerTelemetry(new OpenTelemetry());

const get_weather = tool({
  inputSchema: z.object({ city: z.string() }),
  execute: async ({ city }) => {
    const model = openai.embedding("text-embedding-3-small");
    await embed({ model, value: city });
    await embedMany({ model, values: [city, "rain"] });
    return `Showers in ${city}.`;
  },
});
const model = createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` })("claude-sonnet-4-5");

await streamText({ model, prompt: process.argv[2], tools: { get_weather }, stopWhen: stepCountIs(5) }).text;
await provider.shutdown();
