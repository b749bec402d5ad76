import json

import pytest

import otel_agent
from otel_agent import trace_step
from otel_agent.analysis.compare import MOST_PAIRS_IN_DETAIL, compare
from otel_agent.tracing.configuration import reset
from tests.support import corpus
from tests.support.guarded import records_in, reply
from tests.support.model_server import ModelServer, Reply, ToolCall
from tests.support.programs import run_cli
from tests.support.totals import analyse_spans
from tests.support.tracing import Recorded


@trace_step(kind="tool", exclude="result")
def look(thing, result="found"):
    if isinstance(result, Exception):
        raise result
    return result


@trace_step(kind="tool")
def note(text):
    return "saved"


@trace_step(kind="model")
def ask(messages, model="gpt-4o"):
    return reply("Hello", model=model)


@trace_step(kind="agent", exclude="work")
def assistant(work):
    return work()


def compared(spans):
    a, b = analyse_spans(spans)
    return compare(
        a, [s for s in spans if s.trace_id == a.run.id], b, [s for s in spans if s.trace_id == b.run.id]
    )


@pytest.fixture
def diff(recorded):
    def run_both(a, b):
        assistant(a)
        assistant(b)
        return compared(records_in(recorded))

    return run_both


def states(comparison):
    return [pair.state for pair in comparison.pairs[1:]]


def first_changes(comparison):
    return {change.part: change.lines for change in comparison.pairs[comparison.first_difference].changes}


def test_the_cause_is_named_and_not_the_answer_that_follows_from_it(diff):
    found = diff(lambda: [note("a"), look("sky", "rain")], lambda: [note("a"), look("sky", "sun")])
    assert found.summary == "The runs part at step 2: the result of look differs."
    assert first_changes(found) == {"result": ['-"rain"', '+"sun"']}


def test_an_inserted_step_does_not_shift_the_rest(diff):
    found = diff(lambda: [look(1), look(2), look(3)][0], lambda: [look(1), look(9), look(2), look(3)][0])
    assert states(found) == ["same", "only_b", "same", "same"]
    assert (found.summary, found.steps_change) == ("The runs part at step 2 of B: only B has look there.", 1)


def test_a_missing_step_and_a_changed_one(diff):
    found = diff(lambda: [note("a"), look({"id": 1})][1], lambda: look({"id": 2}))
    assert states(found) == ["only_a", "changed"]
    assert found.pairs[2].changes[0].lines == ["-thing.id: 1", "+thing.id: 2"]


def test_a_changed_prompt_and_model(diff):
    def say(system, model):
        return lambda: ask([{"role": "system", "content": system}, {"role": "user", "content": "Hi"}], model)

    found = diff(say("Be brief.", "gpt-4o"), say("Be kind.", "gpt-4o-mini"))
    assert first_changes(found) == {
        "model": ["-gpt-4o", "+gpt-4o-mini"],
        "prompt": ["-system: Be brief.", "+system: Be kind.", " user: Hi"],
    }
    assert found.cost_usd_change == pytest.approx(0.00021 - 0.0035)


def test_an_unknown_cost_is_not_a_saving(diff):
    assert diff(lambda: ask("Hi"), lambda: ask("Hi", "house-model")).cost_usd_change is None


def test_an_error(diff):
    def failing():
        with pytest.raises(KeyError):
            look("sky", KeyError("sky"))

    assert first_changes(diff(lambda: look("sky"), failing))["error"] == ["+KeyError: 'sky'"]


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_ids_times_and_addresses_are_not_differences(diff, api):
    kept = []

    @trace_step(kind="model")
    def chat(client, messages):
        if api == "responses":
            return client.responses.create(model="gpt-4o", input=messages)
        create = client.messages.create if api == "anthropic" else client.chat.completions.create
        return create(model="gpt-4o", messages=messages, max_tokens=99)

    def converse():
        kept.append(server.anthropic() if api == "anthropic" else server.openai())
        messages = [{"role": "user", "content": "Look up"}]
        first = chat(kept[-1], messages)
        note(kept[-1])
        if api == "chat":
            message = first.choices[0].message
            messages += [
                message,
                {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "sky"},
            ]
        elif api == "responses":
            output = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "sky"}
            messages += [*first.output, output]
        else:
            result = {"type": "tool_result", "tool_use_id": first.content[-1].id, "content": "sky"}
            messages += [
                {"role": "assistant", "content": first.content},
                {"role": "user", "content": [result]},
            ]
        return [chat(kept[-1], messages), messages]

    with ModelServer(lambda request: Reply(tool_calls=[ToolCall("look", {"thing": "up"})])) as server:
        found = diff(converse, converse)
    assert [pair.changes for pair in found.pairs] == [[]] * 4
    assert (found.first_difference, found.summary) == (
        None,
        "The runs took the same steps with the same values.",
    )


def test_masked_values_differ_under_one_key(diff):
    found = diff(lambda: note("ann@example.com"), lambda: note("bob@example.com"))
    assert states(found) == ["changed"]


def test_masks_from_another_machine_are_not_differences(recorded, tmp_path, monkeypatch):
    assistant(lambda: note("ann@example.com"))
    reset()
    monkeypatch.setenv("OTEL_AGENT_HOME", str(tmp_path / "other"))
    assistant(lambda: note("ann@example.com"))
    found = compared(records_in(recorded) + records_in(Recorded(tmp_path / "other")))
    assert found.first_difference is None
    assert "masked ones may differ" in found.summary


def test_runs_without_content_are_not_called_equal(diff, monkeypatch):
    monkeypatch.setenv("OTEL_AGENT_CAPTURE_CONTENT", "false")
    assert "were not recorded" in diff(lambda: look(1), lambda: look(2)).summary


def test_long_runs_of_repeats(diff):
    def work(rounds, mark):
        return lambda: [(look("same"), note(f"{mark}{number}")) for number in range(rounds)] and None

    found = diff(work(600, "a"), work(1000, "b"))
    assert states(found) == ["same", "changed"] * 600 + ["only_b"] * 800
    assert sum(bool(pair.changes and pair.changes[0].lines) for pair in found.pairs) == MOST_PAIRS_IN_DETAIL


@pytest.mark.parametrize("folder", corpus.FOLDERS)
def test_each_frameworks_runs_differ_from_each_other_and_not_from_themselves(folder):
    spans = corpus.spans(folder)
    assert compared(spans).first_difference is not None
    for run in analyse_spans(spans):
        own = corpus.traces(folder)[run.run.id]
        assert compare(run, own, run, own).first_difference is None


def test_the_command(home):
    assistant(lambda: [look("sky", "rain"), note("done")][-1])
    assistant(lambda: [look("sky", "\x1b[2Jsun"), note("done"), note("again")][-1])
    assert otel_agent.flush()
    printed = run_cli("diff", "last").stdout
    assert "assistant (typical)" in printed and "From A to B: steps +1" in printed
    assert (
        "The runs part at step 1: the result of look differs; their paths fork at step 3 of B: "
        'only B has note there.\n  result\n  - "rain"\n  + "\\x1b[2Jsun"'
    ) in printed
    assert "~ 1 1    look  result  ← first difference\n  2 2    note\n+   3    note" in printed
    found = json.loads(run_cli("diff", "last", "--json").stdout)
    swapped = json.loads(run_cli("diff", found["b"]["id"][:8], found["a"]["id"], "--json").stdout)
    assert (found["steps_change"], swapped["steps_change"]) == (1, -1)
    assert run_cli("diff", "last", "ffff0000", check=False).returncode == 2
