import asyncio
import itertools
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from otel_agent import GuardrailExceeded, carry, guard, step, trace_step, turn
from tests.support.guarded import kinds_of, reply, the_run

ran = []


@pytest.fixture(autouse=True, params=["recorded", "unsampled", "disabled", "no content"])
def mode(request, home, monkeypatch):
    """Every limit holds whatever is being recorded."""
    ran.clear()
    variable = {
        "unsampled": ("OTEL_TRACES_SAMPLER", "always_off"),
        "disabled": ("OTEL_SDK_DISABLED", "true"),
        "no content": ("OTEL_AGENT_CAPTURE_CONTENT", "false"),
    }.get(request.param)
    if variable:
        monkeypatch.setenv(*variable)
    return request.param


only_recorded = pytest.mark.parametrize("mode", ["recorded"], indirect=True)


@trace_step(kind="tool")
def look(thing="keys", where="here"):
    ran.append(thing)
    return "nothing"


@trace_step(kind="tool")
def read_file(path):
    ran.append(path)
    raise FileNotFoundError(path)


@trace_step(kind="model")
def ask(prompt, **details):
    ran.append(prompt)
    return reply(**{"text": f"about {prompt}", "id": f"chatcmpl-{len(ran)}", **details})


def stopped(work, **limits):
    """Calls `work` with 0, 1, 2… as an agent would that retries every error."""
    with pytest.raises(GuardrailExceeded) as caught, guard(**limits):
        for number in range(200):
            with suppress(Exception):
                work(number)
    return caught.value


def test_step_n_plus_one_does_not_start():
    stop = stopped(look, max_steps=5)
    assert (stop.reason, stop.spent.steps, ran) == ("max_steps", 5, [0, 1, 2, 3, 4])
    assert str(stop) == "Stopped before look: the run had used its 5 steps. Raise max_steps to allow more."


def test_planning_and_retrieval_count_and_agents_and_plain_steps_do_not():
    def work(number):
        kind = ["agent", "step", "plan", "retrieval"][number % 4]
        with step("work", kind=kind):
            ran.append(kind)

    stopped(work, max_steps=3)
    assert ran == ["agent", "step", "plan", "retrieval", "agent", "step", "plan"]


def test_a_cap_for_one_tool():
    stop = stopped(lambda number: (ask("next?"), look(number)), max_calls={look: 2})
    assert (stop.reason, ran) == ("max_calls", ["next?", 0, "next?", 1, "next?"])


def test_a_repeated_failure_is_stopped_whatever_the_model_says_between():
    stop = stopped(lambda number: (ask(number), read_file("a.txt")), max_repeats=3)
    assert (stop.reason, ran.count("a.txt")) == ("max_repeats", 3)
    assert [(each.name, each.error) for each in stop.last_results[-2:]] == [
        ("read_file", "Error: FileNotFoundError: a.txt"),
        ("ask", None),
    ]


def test_how_arguments_are_passed_does_not_hide_a_repeat():
    forms = [lambda: look("a", "b"), lambda: look(where="b", thing="a"), lambda: look("a", where="b")]
    stopped(lambda number: forms[number % 3](), max_repeats=3)
    assert len(ran) == 3


def test_a_cycle_is_stopped():
    stopped(lambda number: look("AB"[number % 2]), max_repeats=3)
    assert "".join(ran) == "ABABAB"


def test_polling_other_arguments_and_exempt_tools_are_not_loops():
    progress = itertools.count()
    check = trace_step("check", kind="tool")(lambda job: next(progress))
    with guard(max_repeats=2, allow_repeats=["wait"]):
        for _ in range(6):
            check("job")
        for name in "abcdef":
            look(name)
        for address in "abcdef":
            look(f"{address}@example.com")
        for _ in range(6):
            trace_step("wait", kind="tool")(lambda: "pending")()
    assert len(ran) == 12


def test_repeats_are_counted_within_one_run():
    limit = guard(max_repeats=2)
    for _ in range(5):
        with limit:
            look()
    assert len(ran) == 5


def test_empty_replies_are_stopped():
    assert stopped(lambda number: ask(["hello"] * number, text=""), max_repeats=3).reason == "max_repeats"
    assert len(ran) == 3


def test_one_prompt_with_one_answer_is_stopped_though_each_reply_has_its_own_id():
    stopped(lambda number: ask("again"), max_repeats=3)
    assert len(ran) == 3


def test_agents_that_pass_a_task_back_and_forth_are_stopped():
    def hand_off(number):
        turn(*(("a", "b"), ("b", "a"))[number % 2], "Over to you")
        ran.append(number)

    stopped(hand_off, max_repeats=3)
    assert len(ran) == 6


def test_tokens():
    stop = stopped(ask, max_tokens=3000)
    assert (stop.reason, len(ran), stop.spent.tokens) == ("max_tokens", 3, 3300)
    assert stop.spent.cost_usd == pytest.approx(0.0105)


def test_cost():
    stop = stopped(ask, max_cost=0.01)
    assert (stop.reason, len(ran)) == ("max_cost", 3)
    assert "the run had spent $0.011, over its budget of $0.010. Raise max_cost" in str(stop)


@pytest.mark.parametrize("kind", ["model", "step"])
def test_usage_that_is_set_by_hand_counts(kind):
    def work(number):
        with step("draft", kind=kind) as draft:
            draft.set_usage(400, 100)

    assert stopped(work, max_tokens=1200).spent.tokens == 1500


def test_a_wrapper_that_returns_its_inner_reply_is_one_call():
    wrapper = trace_step("with_retries", kind="model")(lambda prompt: ask(prompt))
    assert (stopped(wrapper, max_tokens=3000).spent.tokens, len(ran)) == (3300, 3)


def test_an_unpriced_model_is_not_free(caplog):
    stop = stopped(lambda number: ask(number, model=["gpt-4o", "house-model"][number % 2]), max_cost=0.02)
    assert (len(ran), stop.spent.unpriced_calls) == (4, 2)
    assert "2 unpriced calls" in str(stop)
    assert caplog.text.count("house-model is unpriced") == 1


def test_the_users_own_price_is_used(home):
    home.mkdir(exist_ok=True)
    (home / "prices.toml").write_text('["house-model"]\ninput = 0\noutput = 0\n')
    with guard(max_cost=0.001) as run:
        for number in range(5):
            ask(number, model="house-model")
    assert (run.spent.cost_usd, run.spent.unpriced_calls) == (0, 0)


def test_a_call_that_does_not_say_its_usage_is_estimated(caplog):
    quiet = trace_step("quiet", kind="model")(lambda prompt: "word " * 400)
    stop = stopped(quiet, max_tokens=1200)
    assert stop.spent.calls_without_usage == 3
    assert "did not say what it used" in caplog.text


def test_duration():
    stop = stopped(lambda number: (look(number), time.sleep(0.3)), max_duration=0.25)
    assert stop.reason == "max_duration"
    assert len(ran) <= 1


def test_finishing_over_budget_is_not_a_stop():
    with guard(max_tokens=10) as run:
        ask("once")
    assert run.spent.tokens == 1100


def test_a_tripped_guard_stays_tripped_even_if_the_stop_is_caught():
    with pytest.raises(GuardrailExceeded, match="its 1 call"), guard(max_calls={"look": 1}):
        for work in (look, look, lambda: ask("go on"), trace_step("plain")(lambda: ran.append("plain"))):
            with suppress(BaseException):
                work()
    assert ran == ["keys"]


def test_limits_hold_across_threads():
    with pytest.raises(GuardrailExceeded), guard(max_steps=50), ThreadPoolExecutor(8) as pool:
        list(pool.map(carry(look), range(400)))
    assert len(ran) == 50


def test_limits_hold_across_tasks_and_each_run_has_its_own():
    @trace_step(kind="tool")
    async def fetch(run, number):
        await asyncio.sleep(0)
        ran.append(run)

    limit = guard(max_steps=4)

    async def agent(run):
        async with limit:
            await asyncio.gather(*(fetch(run, number) for number in range(10)), return_exceptions=True)

    async def main():
        return await asyncio.gather(agent("a"), agent("b"), return_exceptions=True)

    assert [stop.spent.steps for stop in asyncio.run(main())] == [4, 4]
    assert sorted(ran) == ["a"] * 4 + ["b"] * 4


@pytest.mark.parametrize("limit", [{"max_tokens": 5000}, {"max_cost": 0.016}])
def test_parallel_calls_cannot_all_pass_the_check_together(limit):
    release = threading.Event()

    @trace_step(kind="model")
    def slow(number):
        ran.append(number)
        assert release.wait(60)
        return reply(id=f"chatcmpl-x{number}")

    def attempt(number):
        try:
            slow(number)
        finally:
            release.set()

    with pytest.raises(GuardrailExceeded, match="more under way"), guard(**limit):
        ask("first")
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(carry(attempt), range(20)))
    assert len(ran) == 5


def test_an_inner_guard_stops_only_its_own_block():
    with guard(max_steps=10) as outer:
        assert stopped(look, max_steps=2).reason == "max_steps"
        look("after")
    assert (ran, outer.spent.steps) == ([0, 1, "after"], 3)


def test_an_outer_stop_passes_through_an_inner_guard():
    with pytest.raises(GuardrailExceeded, match="its 2 steps"), guard(max_steps=2):
        with suppress(Exception), guard(max_steps=50):
            for number in range(9):
                look(number)
        ran.append("went on")
    assert ran == [0, 1]


def test_a_stop_survives_pickling():
    stop = stopped(look, max_steps=1)
    copy = pickle.loads(pickle.dumps(stop))
    assert (str(copy), copy.reason, copy.last_results[0].value) == (str(stop), "max_steps", "nothing")


def test_warn_only_stops_nothing_and_says_each_thing_once(caplog, recorded, mode):
    with guard(max_steps=2, max_calls={"look": 2}, warn_only=True) as run:
        for number in range(6):
            look(number)
    assert (len(ran), set(run.warnings)) == (6, {"max_steps", "max_calls"})
    assert caplog.text.count("Would have stopped before look") == 2
    if mode == "recorded":
        assert (the_run(recorded).outcome, kinds_of(the_run(recorded))) == ("ok", ["guardrail"] * 2)


@only_recorded
@pytest.mark.parametrize(
    ("limits", "error"),
    [
        ({"max_steps": -1}, ValueError),
        ({"max_steps": 2.5}, ValueError),
        ({"max_repeats": 0}, ValueError),
        ({"max_cost": float("nan")}, ValueError),
        ({"max_cost": "0.5"}, TypeError),
        ({"step_timeout": 0}, ValueError),
        ({"max_calls": 3}, TypeError),
        ({"max_calls": {"look": None}}, TypeError),
    ],
)
def test_a_bad_limit_is_named(limits, error):
    with pytest.raises(error, match=next(iter(limits))):
        guard(**limits)
