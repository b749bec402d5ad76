// Sends one run with OpenTelemetry's JavaScript SDK. Arguments: exporter, URL, compression, service name.
const { context, trace } = require("@opentelemetry/api");
const { resourceFromAttributes } = require("@opentelemetry/resources");
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");

const [exporter, url, compression, service] = process.argv.slice(2);
const { OTLPTraceExporter } = require(`@opentelemetry/exporter-trace-otlp-${exporter}`);
const provider = new BasicTracerProvider({
  resource: resourceFromAttributes({ "service.name": service }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url, compression, timeoutMillis: 60000 }))],
});
const tracer = provider.getTracer("sender");

const root = tracer.startSpan("invoke_agent helper", { attributes: { "gen_ai.operation.name": "invoke_agent" } });
const attributes = {
  "gen_ai.operation.name": "chat",
  "gen_ai.request.model": "gpt-4o-mini",
  "gen_ai.usage.input_tokens": 1000,
  "gen_ai.usage.output_tokens": 100,
  city: "臺北市",
  cut: "rain ☔😀".slice(0, 7),
};
tracer.startSpan("chat gpt-4o-mini", { attributes }, trace.setSpan(context.active(), root)).end();
root.end();
provider.shutdown();
