import json

import pytest

from otel_agent.faults import UserError
from otel_agent.privacy.masker import masker_for
from otel_agent.spans import names
from otel_agent.spans.record import Event
from otel_agent.store.views import Filter, NotFound
from tests.store.runs import DAY, EVERYTHING, SECOND, T0, chat, ids, noise, numbered, run, tool, trace_id


@pytest.fixture
def varied(store):
    store.add(run(1, chat(), tool(), session="s1", user="ann"))
    store.add(run(2, chat("gpt-4o", ms=900), session="s1", user="ann", failed=True))
    store.add(run(3, *[tool("read", failed=True)] * 4, agent="reader", service="desk", session="s2"))
    store.add(run(4, chat("home-made-model", ms=5)))
    return store


def test_filters(varied):
    for where, expected in [
        ({"since": T0 + 2 * SECOND, "until": T0 + 4 * SECOND}, [2, 3]),
        ({"service": "desk"}, [3]),
        ({"agent": "helper", "session": "s1"}, [1, 2]),
        ({"user": "ann", "outcome": "failed"}, [2]),
        ({"user": ""}, []),
        ({"model": "gpt-4o"}, [2]),
        ({"tool": "read"}, [3]),
        ({"finding": "loop"}, [3]),
        ({"finding": "any"}, [3]),
        ({"needs_attention": True}, [2, 3]),
        ({"min_cost": 0.001}, [2]),
        ({"max_cost": 0.001}, [1, 3]),
        ({"min_duration_ms": 110, "max_duration_ms": 110}, [1]),
        ({"agent": "x' OR '1'='1", "text": "\\' {a:String} $agent %(ids)s \udc80"}, []),
    ]:
        assert ids(varied, **where) == numbered(*expected), where


def test_sorting_puts_the_unknown_last_and_pages_add_up(varied):
    def order(*arguments, **page):
        numbers = {trace_id(number): number for number in range(5)}
        return [numbers[found.id] for found in varied.runs(EVERYTHING, *arguments, **page).runs]

    assert order() == [4, 3, 2, 1]
    assert (order("cost"), order("cost", False)) == ([2, 1, 3, 4], [3, 1, 2, 4])
    assert (order("duration"), order("steps")[0], order("tokens")[-1]) == ([2, 1, 3, 4], 3, 3)
    assert order(limit=2, offset=1) == [3, 2]
    for where in (EVERYTHING, Filter(text="question")):
        pages = [(0, 0), (2, 1), (9, 3), (2, 9)]
        assert {varied.runs(where, limit=limit, offset=offset).total for limit, offset in pages} == {4}


def test_sessions_have_totals(varied):
    page = varied.sessions(EVERYTHING)
    assert [(s.id, s.user, s.runs, s.runs_needing_attention, s.input_tokens) for s in page.sessions] == [
        ("s2", None, 1, 1, 0),
        ("s1", "ann", 2, 1, 2000),
    ]
    assert page.sessions[1].cost_usd == pytest.approx(0.00021 + 0.0035)
    assert (varied.sessions(EVERYTHING, limit=1, offset=1).sessions, page.total) == (page.sessions[1:], 2)


def test_search_reads_content_as_a_person_does(store):
    escaped = {names.TOOL_RESULT: json.dumps({"inner": json.dumps({"city": "高雄"}), "half": "\ud83d"})}
    logged = run(6)
    logged[0].events = [Event("log", T0, {names.LOG_MESSAGE: "Cache MISS", "tags": [{"deep": "nested"}]})]
    store.add(run(1, chat(asked="臺北市要帶傘嗎？ STRASSE Привет")) + run(2, tool(**escaped)))
    store.add(run(3, tool(result='100% of a_b said "yes" in C:\\new')) + run(4, tool(result="1000 of axb")))
    store.add(
        run(5, tool(result=noise(5, 31_900) + "needle " * 100 + "Far end " + noise(6, 90_000))) + logged
    )
    for text, expected in [
        ("帶傘", [1]),
        ("straße пРИВЕТ", [1]),
        ("高雄", [2]),
        ("100%", [3]),
        ("a_b", [3]),
        ('said "YES" in c:\\new', [3]),
        ("needle " * 100 + "far", [5]),
        (noise(6, 90_000)[-20:], [5]),
        ("cache miss", [6]),
        ("nested", [6]),
        ("role", []),
        ("gen_ai", []),
    ]:
        assert ids(store, text=text) == numbered(*expected), text
    with pytest.raises(UserError, match="too long"):
        ids(store, text="x" * 1001)


def test_search_with_another_filter_reads_every_piece_of_the_runs_that_match(store):
    early, *rest = run(2, tool(result='a "needle"\nhere'), tool(), start=T0 + DAY)
    for spans in run(1, tool(result="needle")), [early], rest, run(3, tool(result="needle")):
        store.add(spans)
    assert ids(store, text='"needle"\nhere', since=T0 + DAY) == numbered(2)
    assert ids(store, text="needle", since=T0 + DAY) == numbered(2)
    assert ids(store, text="needle", since=T0 + 2 * DAY) == set()


def test_a_masked_value_is_found_by_its_clear_form(store, home):
    email = "ann" + "@" + "gmail.com"
    spans = [masker_for(home).span(span) for span in run(1, tool(result=f"Mail {email}"), user=email)]
    store.add(spans + run(2, user="bob"))
    stored = store.run(trace_id(1)).run.user
    assert email not in stored
    assert ids(store, user=email) == ids(store, user=stored) == ids(store, text=email) == numbered(1)


def test_a_run_is_named_by_id_prefix_or_last(store):
    with pytest.raises(NotFound, match="no runs"):
        store.run("last")
    store.add([span for number in range(20) for span in run(number, tool())])
    assert store.run("last") == store.run(trace_id(19)) == store.run(trace_id(19)[:8].upper())
    firsts = [trace_id(number)[0] for number in range(20)]
    with pytest.raises(UserError, match="Several runs"):
        store.run(max(firsts, key=firsts.count))
    for missing in (trace_id(99), trace_id(99)[:9], "", "%", "x" * 5000):
        for ask in (store.run, store.spans, store.turns):
            with pytest.raises(NotFound):
                ask(missing)


def test_a_run_in_detail(store):
    spans = run(1, chat(asked="Rain?"), *[tool(arguments={"q": "臺北"})] * 3)
    store.add(spans)
    detail = store.run("last")
    assert (detail.input, detail.output) == ("Question 1", "Answer 1")
    assert [(row.number, row.repeat_of) for row in detail.steps] == [
        (0, None),
        (1, None),
        (2, None),
        (3, 2),
        (4, 2),
    ]
    step = store.step("last", "3")
    assert (step.step, step.span, step.content.input) == (detail.steps[3], spans[2], {"q": "臺北"})
    assert store.step("last", spans[2].span_id) == step
    assert store.spans("last") == [spans[-1], *spans[:-1]]
    with pytest.raises(NotFound, match="4 steps"):
        store.step("last", "5")


def test_turns(store):
    def turn(sender, recipient, number, text):
        attributes = {names.TURN_SENDER: sender, names.TURN_RECIPIENT: recipient, names.TURN_ROUND: number}
        return "turn", attributes | {names.OUTPUT: json.dumps(text)}, 1, False

    store.add(run(1, turn("ann", "bob", 1, "Hi"), tool(), turn("bob", "ann", 2, "你好")))
    assert [(row.turn.sender, row.content) for row in store.turns("last")] == [("ann", "Hi"), ("bob", "你好")]


def test_diff_chooses_a_typical_healthy_run_of_the_agent(store):
    store.add(run(9, tool(failed=True), failed=True) + run(8, tool(), agent="other"))
    with pytest.raises(NotFound, match="no other healthy run of helper"):
        store.diff(trace_id(9))
    store.add(run(1, tool(ms=1)) + run(2, tool(ms=5)) + run(3, tool(ms=9)) + run(4, tool("rare")))
    typical, named = store.diff(trace_id(9)), store.diff(trace_id(9), trace_id(8))
    assert [typical.a.id, typical.b.id, named.a.id, named.b.id] == list(map(trace_id, (2, 9, 9, 8)))
    assert typical.first_difference is not None
