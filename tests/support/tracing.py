"""Reading back what a test recorded, from the journal itself."""

import json

from otel_agent.spans import names


def _refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")


def strict_loads(text):
    return json.loads(text, parse_constant=_refuse)


class Recorded:
    def __init__(self, home):
        self.home = home

    def text(self):
        return "".join(path.read_text("utf-8") for path in sorted(self.home.glob("traces/**/*.jsonl")))

    def spans(self, name=None):
        """Finished spans as dicts, in the order they ended. `name` is the span's name or its last word."""
        lines = [strict_loads(line) for line in self.text().split("\n") if line]
        return [
            span
            for span in lines
            if span["end_time_unix_nano"] is not None
            and name in (None, span["name"], span["name"].split()[-1])
        ]

    def one(self, name=None):
        (span,) = self.spans(name)
        return span

    def attributes(self, name=None):
        return self.one(name)["attributes"]

    def input(self, name=None):
        attributes = self.attributes(name)
        return strict_loads(attributes.get(names.TOOL_ARGUMENTS) or attributes[names.INPUT])

    def output(self, name=None):
        attributes = self.attributes(name)
        return strict_loads(attributes.get(names.TOOL_RESULT) or attributes[names.OUTPUT])

    def parent_of(self, name):
        """The name of that span's parent, or None."""
        by_id = {span["span_id"]: span["name"] for span in self.spans()}
        return by_id.get(self.one(name)["parent_span_id"])
