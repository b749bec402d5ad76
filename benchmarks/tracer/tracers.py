"""Each tracer, set up as its manual says. Imports are inside the functions, because they are timed."""


def otel_agent(endpoint):
    """Returns a decorator for tools, one for agents, and a function that waits for delivery."""
    import otel_agent

    otel_agent.configure("bench", otlp_endpoint=endpoint)
    return (
        lambda name: otel_agent.trace_step(name, kind="tool"),
        otel_agent.trace_step(kind="agent"),
        lambda: otel_agent.flush(120),
    )


def traceloop(endpoint):
    from opentelemetry import trace
    from traceloop.sdk import Traceloop
    from traceloop.sdk.decorators import agent, tool

    Traceloop.init(app_name="bench", api_endpoint=endpoint, telemetry_enabled=False)
    return tool, agent(), trace.get_tracer_provider().force_flush


def bare_sdk(endpoint):
    """The floor: a current SDK span with a step's four attributes, ready made, and no processor."""
    from opentelemetry import context, trace
    from opentelemetry.sdk.trace import TracerProvider

    tracer = TracerProvider().get_tracer("bench")

    def tool(name):
        first = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "arguments": "{}"}

        def decorate(function):
            def traced(*args, **kwargs):
                span = tracer.start_span(name, attributes=first)
                token = context.attach(trace.set_span_in_context(span))
                result = function(*args, **kwargs)
                context.detach(token)
                span.set_attribute("result", "{}")
                span.end()
                return result

            return traced

        return decorate

    return tool, tool("agent"), lambda: None
