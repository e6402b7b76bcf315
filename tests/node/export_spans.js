// Traces one run of a shop agent with a real exporter: node export_spans.js http|proto|grpc URL
import { context, trace } from "@opentelemetry/api";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

const [protocol, url] = process.argv.slice(2);
const { OTLPTraceExporter } = await import(`@opentelemetry/exporter-trace-otlp-${protocol}`);
const exporter = new OTLPTraceExporter({ url, compression: "gzip" });
const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
const tracer = provider.getTracer("shop");

const described = (kind, input, output) => ({
  attributes: { "openinference.span.kind": kind, "input.value": input, "output.value": output },
});
const agent = tracer.startSpan("support", described("AGENT", "Where is B204?", "It has shipped."));
const tool = described("TOOL", '{"order_id": "B204"}', '{"status": "shipped"}');
tracer.startSpan("get_order", tool, trace.setSpan(context.active(), agent)).end();
agent.end();
await provider.forceFlush();
await provider.shutdown();
