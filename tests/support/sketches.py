"""Runs written out in a few lines, for tests of what is computed from a tree of steps."""

from itertools import count

from otel_agent.analysis.run import Node
from otel_agent.spans.step import Declared, Step
from otel_agent.spans.usage import Usage

SECOND = 10**9
_fresh = count()


def digest(value):
    return None if value is None else hash(repr(value))


def sketch(kind, name, *inside, asked=None, got=None, error=None, declared=None, **fields):
    """Values of None are ones that the span did not record."""
    fields.update(kind=kind, name=name, input_digest=digest(asked), output_digest=digest(error or got))
    if error:
        fields = {"failed": True, "error_type": "ValueError", "error_message": error, **fields}
    return fields | {"declared": declared and Declared(**declared)}, inside


def tool(name, asked="x", got="y", *inside, **fields):
    return sketch("tool", name, *inside, asked=asked, got=got, **fields)


def model(input_tokens=1000, output_tokens=50, cached=0, **fields):
    fields = {"asked": f"prompt {next(_fresh)}", "got": f"reply {next(_fresh)}", **fields}
    return sketch("model", "gpt-4o-mini", usage=Usage(input_tokens, output_tokens, cached), **fields)


def agent(*inside, name="assistant", **fields):
    return sketch("agent", name, *inside, **fields)


def asked_for(*calls):
    """Each call after a model call that asks for it, and then the answer."""
    return [step for call in calls for step in (model(), call)] + [model()]


def nodes_of(*roots):
    """Each step takes a second, and each model call costs a cent."""
    nodes, clock = [], count(0, SECOND)

    def add(step, parent_id, depth):
        fields, inside = step
        made = Step(
            **{"span_id": f"{len(nodes) + 1:016x}", "start": next(clock), "end": 0, **fields},
            parent_id=parent_id,
        )
        nodes.append(Node(made, len(nodes), depth, cost_usd=0.01 if made.kind == "model" else None))
        for child in inside:
            add(child, made.span_id, depth + 1)
        made.end = fields.get("end", next(clock))

    for root in roots:
        add(root, None, 0)
    return nodes
