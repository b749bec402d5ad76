"""Recorded traffic of real frameworks gives the model server's own totals."""

import copy
import random
from collections import Counter

import msgspec
import pytest

from otel_agent.analysis.summary import analyse
from otel_agent.analysis.twins.merge import distinct_calls
from otel_agent.spans.dialects.content import read_content
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.prices import Prices
from otel_agent.spans.step import Step
from tests.frameworks.recorder import RECORDED, RECORDINGS
from tests.support import corpus
from tests.support.totals import analyse_spans, assert_matches

FOLDERS = [*(corpus.CORPUS / name for name in corpus.FOLDERS), *(RECORDINGS / name for name in RECORDED)]
WITHOUT_CONTENT = {"openai-otel-v2"}


def each(folders):
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name)


@each(FOLDERS)
def test_totals_match_the_truth(folder):
    assert_matches(corpus.spans(folder), corpus.truth(folder))


@each(FOLDERS)
def test_outcomes_and_no_false_alarm(folder):
    runs = [analysed.run for analysed in analyse_spans(corpus.spans(folder))]
    assert [run.outcome for run in runs] == corpus.truth(folder).get("outcomes", ["ok", "ok"])
    assert runs[0].findings == []
    assert not any(run.unpriced_calls for run in runs)


@each([folder for folder in FOLDERS if "by_model" in corpus.truth(folder)])
def test_each_model_has_one_row(folder):
    truth = corpus.truth(folder)
    rows = {}
    for analysed in analyse_spans(corpus.spans(folder)):
        for node in analysed.nodes:
            if node.step.usage:
                row = rows.setdefault(node.model, Counter())
                row.update({**msgspec.structs.asdict(node.step.usage), "cost_usd": node.cost_usd})
    assert rows.keys() == truth["by_model"].keys()
    for model, expected in truth["by_model"].items():
        for key in expected.keys() - truth["not_in_spans"]:
            assert rows[model][key] == pytest.approx(expected[key]), (model, key)


@each(FOLDERS)
def test_order_and_storage_change_nothing(folder):
    chance = random.Random(7)
    for trace_id, spans in corpus.traces(folder).items():
        steps = [read_step(span) for span in spans]
        untouched = copy.deepcopy(steps)
        expected = analyse(trace_id, steps, Prices(), is_alive=bool)
        assert steps == untouched
        stored = msgspec.msgpack.decode(msgspec.msgpack.encode(steps), type=list[Step])
        for _ in range(5):
            chance.shuffle(stored)
            assert analyse(trace_id, stored, Prices(), is_alive=bool) == expected


@each(FOLDERS)
def test_a_trace_in_progress_never_shows_more_tokens_than_were_used(folder):
    for spans in corpus.traces(folder).values():
        steps = sorted(map(read_step, spans), key=lambda step: step.end)
        inputs = [
            sum(call.usage.input_tokens for call in distinct_calls(steps[:ended]) if call.usage)
            for ended in range(1, len(steps) + 1)
        ]
        assert max(inputs) == inputs[-1]


@each([folder for folder in FOLDERS if folder.name not in WITHOUT_CONTENT])
def test_prompts_and_tool_values_are_read(folder):
    spans = {span.span_id: span for span in corpus.spans(folder)}
    steps = [node.step for node in analyse_spans(spans.values())[0].nodes]
    for step in steps:
        content = read_content(spans[step.span_id])
        if step.kind == "tool" and step.name == "get_weather":
            city = content.input["city"] if isinstance(content.input, dict) else content.input
            assert city in ("Taipei", "Tainan", "臺北市")
            assert content.output in (
                f"Showers in {city}.",
                {"city": city, "condition": "陣雨", "rain_probability": 0.8},
            )
        # The official instrumentor captures nothing by default.
        elif step.kind == "model" and not step.embedding and "genai.openai" not in step.emitter:
            assert "user" in [message["role"] for message in content.input_messages]
            assert [message["role"] for message in content.output_messages] == ["assistant"]
            kinds = {part["type"] for part in content.output_messages[0]["parts"]}
            assert kinds & {"text", "tool_call"}


def test_our_steps_stand_for_their_twins_in_the_frameworks_tree():
    nodes = analyse_spans(corpus.spans(RECORDINGS / "trace-step-langgraph"))[0].nodes
    names = {node.step.span_id: node.step.name for node in nodes}
    calls = [node for node in nodes if node.step.kind in ("model", "tool")]
    assert [(node.step.kind, node.step.emitter, len(node.twin_ids)) for node in calls] == [
        ("model", "otel_agent", 2),
        ("tool", "otel_agent", 1),
        ("tool", "otel_agent", 1),
        ("model", "otel_agent", 2),
    ]
    assert [names[node.step.parent_id] for node in calls if node.step.kind == "tool"] == ["tools", "tools"]
