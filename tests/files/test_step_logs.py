from datetime import UTC, datetime
from itertools import zip_longest
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from otel_agent.spans.dialects.content import read_content
from otel_agent.spans.files.reading import Reader, read_file
from otel_agent.spans.usage import Usage
from otel_agent.store.pieces import best_spans, copy_of
from tests.support.step_logs import StepLog, write_log
from tests.support.totals import analyse_spans


@pytest.fixture
def read(tmp_path):
    def read(*parts):
        contents = read_file(write_log(tmp_path / "steps.jsonl", *parts))
        assert contents.problems == []
        return contents.spans

    return read


def only_run(spans):
    (analysed,) = analyse_spans(spans)
    return analysed.run, [node.step for node in analysed.nodes]


def test_a_session_is_a_tree_with_its_totals_and_conversation(read):
    history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Umbrella?"}]
    log = StepLog().ask("Umbrella?").model(messages=history).tool(city="臺北市").model("Yes.", (910, 20))
    spans = read(log.answer("Yes."))
    (analysed,) = analyse_spans(spans)

    tree = [(node.depth, node.step.kind, node.step.name) for node in analysed.nodes]
    model = (1, "model", "gpt-4o-mini")
    assert tree == [(0, "agent", "agent"), model, (1, "tool", "get_weather"), model]
    run = analysed.run
    assert (run.outcome, run.session, run.findings, run.usage) == ("ok", "c7d1", [], Usage(1730, 85))
    assert run.cost_usd == pytest.approx((1730 * 0.15 + 85 * 0.6) / 1e6)
    assert run.duration_ms == pytest.approx(3870)
    first, tool, second, root = map(read_content, spans)
    assert (root.input, root.output) == ({"text": "Umbrella?"}, "Yes.")
    assert [message["role"] for message in first.input_messages] == ["system", "user"]
    assert (tool.input, tool.output) == ({"city": "臺北市"}, "rain")
    assert spans[1].end_time_unix_nano - spans[1].start_time_unix_nano == 830_000_000
    assert second.input_messages == []  # the log gave only their number
    assert second.output_messages[0]["parts"] == [{"type": "text", "content": "Yes."}]


def test_loosely_typed_fields_read_the_same(read):
    events = StepLog().healthy().events
    loose = [event | {"at": event["at"].replace("-", "/").replace("T", " ")} for event in events]
    loose[1]["messages"], loose[2]["usage"], loose[4]["ok"] = "1", {"input": "820", "output": 65.0}, "true"
    assert read(loose) == read(events)


def test_a_loop_is_found_and_polling_is_not_one(read):
    run, _ = only_run(read(StepLog().looping(4)))
    assert (run.tool_calls, run.tool_errors) == (4, 4)
    assert "loop" in [finding.kind for finding in run.findings]

    polling = StepLog().ask()
    for share in range(5):
        polling.model().tool("status", f"{share}0%", job=1)
    assert only_run(read(polling.answer()))[0].findings == []


def test_interleaved_sessions_read_as_they_do_apart(read):
    one, other = StepLog("a").healthy(), StepLog("b").looping(3)
    mixed = [event for pair in zip_longest(one.events, other.events) for event in pair if event]
    assert analyse_spans(read(mixed)) == analyse_spans(read(one, other))
    assert len(analyse_spans(read(mixed))) == 2


def test_a_session_with_several_inputs_is_one_run(read):
    run, steps = only_run(read(StepLog().healthy().healthy()))
    assert (run.outcome, run.model_calls, run.findings) == ("ok", 4, [])
    assert [step.parent_id is None for step in steps] == [True, False, False, False] * 2


def test_a_log_that_stops_names_the_step_it_was_in(read):
    run, _ = only_run(read(StepLog().ask().model().add("tool_call", tool="search", arguments={})))
    assert (run.outcome, run.open_step) == ("incomplete", "search")


def test_a_missing_result_is_not_filled_with_a_later_one(read):
    log = StepLog().ask().model().add("tool_call", tool="search", arguments={"q": "lost"})
    spans = read(log.model().tool("search", "found", q="second").answer())
    run, steps = only_run(spans)
    lost, found = (read_content(span) for span in spans if span.name == "execute_tool search")
    assert (lost.output, found.input, found.output) == (None, {"q": "second"}, "found")
    assert (run.outcome, steps[2].ending, steps[2].failed) == ("ok", "interrupted", False)


def test_parallel_results_find_their_calls(read):
    log = StepLog().ask().add("tool_call", tool="get", arguments='{"n": 1}')
    log.add("tool_call", after=1, tool="get", arguments={"n": 2}).add("tool_call", tool="other")
    log.add("tool_result", tool="other", ok=True, content="o")
    log.add("tool_result", after=0.5, tool="get", ok=True, content="two", duration=0.5)
    log.add("tool_result", after=1, tool="get", ok=True, content="one", duration=2.5)
    pairs = [(content.input, content.output) for content in map(read_content, read(log.answer())[:3])]
    assert pairs == [(None, "o"), ({"n": 2}, "two"), ({"n": 1}, "one")]


def test_results_without_calls_still_count(read):
    log = StepLog().add("model_response", usage={"input": 5, "output": 2})
    run, _ = only_run(read(log.add("tool_result", tool="search", ok=False, content="down").answer()))
    assert (run.usage, run.cost_usd, run.tool_errors) == (Usage(5, 2), None, 1)


def test_an_error_fails_the_step_it_met_and_the_run_only_if_it_is_last(read):
    log = StepLog().ask().add("model_call", model="gpt-4o-mini")
    log.add("error", message="Rate limited", detail="Traceback (most recent call last): ...")
    spans = read(log)
    run, steps = only_run(spans)
    assert (run.outcome, steps[1].failed) == ("failed", True)
    assert "Rate limited" in run.error
    assert read_content(spans[0]).traceback.startswith("Traceback")

    run, steps = only_run(read(log.model("Done.").answer()))
    assert (run.outcome, [step.failed for step in steps]) == ("ok", [False, True, False])


def test_an_error_and_the_result_that_reports_it_are_one_call(read):
    log = StepLog().ask().add("tool_call", tool="search").add("error", message="boom")
    run, _ = only_run(read(log.add("tool_result", tool="search", ok=False, content="failed").answer()))
    assert (run.steps, run.tool_calls, run.tool_errors) == (1, 1, 1)


def test_times_without_a_zone_are_read_in_the_given_one(tmp_path):
    def read_in(zone, start):
        path = write_log(tmp_path / "log", StepLog(start=start).healthy())
        return list(Reader(ZoneInfo(zone)).read([path]))[-1]

    taipei, utc = (read_in(zone, "2026-10-01T09:15:32") for zone in ("Asia/Taipei", "UTC"))
    assert taipei.start_time_unix_nano == datetime(2026, 10, 1, 1, 15, 32, tzinfo=UTC).timestamp() * 10**9
    assert (taipei.trace_id, taipei.span_id) == (utc.trace_id, utc.span_id)
    assert read_in("UTC", "2026-10-01T09:15:32+08:00").start_time_unix_nano == taipei.start_time_unix_nano


def test_steps_keep_their_order_when_all_times_are_equal(read):
    events = [event | {"at": "2026-10-01T09:15:32", "elapsed": None} for event in StepLog().looping(3).events]
    _, steps = only_run(read(events))
    assert [step.kind for step in steps] == ["agent", *["model", "tool"] * 3, "model"]


def test_a_session_goes_on_across_rotated_files_and_copies_count_once(tmp_path, read):
    events = StepLog().looping(3).events
    files = [
        write_log(tmp_path / "agent.log", events[6:]),
        write_log(tmp_path / "agent.log.1", events[:6]),
        write_log(tmp_path / "copy.log", events),
    ]
    assert list(Reader().read(files[:2])) == list(Reader().read(files)) == read(events)


EVENTS = st.sampled_from(
    [
        {"type": "user_input", "text": "hi"},
        {"type": "model_call", "model": "gpt-4o-mini"},
        {"type": "model_response", "usage": {"input": 10, "output": 1}},
        {"type": "tool_call", "tool": "a"},
        {"type": "tool_call", "tool": "b"},
        {"type": "tool_result", "tool": "a", "ok": True, "content": "x", "duration": 0},
        {"type": "tool_result", "tool": "b", "ok": False, "content": "y", "duration": 0.5},
        {"type": "error", "message": "boom"},
        {"type": "final_answer", "text": "bye"},
    ]
)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(EVENTS, st.sampled_from([0, 0.01, 2])), max_size=14))
def test_a_log_read_at_every_length_leaves_what_reading_it_once_does(read, script):
    log = StepLog()
    for event, after in script:
        log.add(after=after, **event)
    log.answer()
    whole = read(log)
    grown = [span for length in range(len(log.events) + 1) for span in read(log.events[:length])]
    assert best_spans(map(copy_of, grown)) == best_spans(map(copy_of, whole))
    run, _ = only_run(whole)
    responses = sum(event["type"] == "model_response" for event in log.events)
    assert (run.usage or Usage()).input_tokens == 10 * responses


def test_two_logs_that_reuse_a_name_are_two_runs_together_or_apart(tmp_path):
    monday = StepLog("1", "2026-10-05T09:00:10").looping(3).events
    files = [
        write_log(tmp_path / "a.log.1", monday[:6]),
        write_log(tmp_path / "a.log", monday[6:]),
        write_log(tmp_path / "b.log", StepLog("1", "2026-10-05T09:02:10").healthy()),
    ]
    together = list(Reader().read(files))
    assert together == [*Reader().read(files[:2]), *Reader().read(files[2:])]
    assert sorted(analysed.run.model_calls for analysed in analyse_spans(together)) == [2, 4]


def test_the_rest_of_a_session_keeps_its_run_once_the_first_file_is_gone(read):
    events = StepLog().looping(3).events
    assert {span.trace_id for span in read(events[5:])} == {span.trace_id for span in read(events)}
