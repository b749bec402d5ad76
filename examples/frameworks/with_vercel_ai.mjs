// OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4319 node with_vercel_ai.mjs "Do I need an umbrella in Taipei?"
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs, tool } from "ai";
import { z } from "zod";

const provider = new NodeTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
registerTelemetry(new OpenTelemetry({ usage: true }));

const tools = {
  get_weather: tool({
    description: "Get today's weather for a city.",
    inputSchema: z.object({ city: z.string() }),
    execute: async ({ city }) => `Showers in ${city}.`,
  }),
  read_file: tool({
    description: "Read a text file.",
    inputSchema: z.object({ path: z.string() }),
    execute: async ({ path }) => {
      throw new Error(`No such file: ${path}`);
    },
  }),
};

try {
  for (const prompt of process.argv.slice(2)) {
    const telemetry = { functionId: "assistant" };
    const model = openai("gpt-4o-mini");
    console.log((await generateText({ model, prompt, tools, telemetry, stopWhen: stepCountIs(10) })).text);
  }
} finally {
  await provider.shutdown();
}
