"""The short cuts for long lists give exactly what the long way does."""

import json

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from otel_agent import Masking, trace_step
from otel_agent.privacy.masker import masker_for
from otel_agent.tracing.values.capture import encode
from otel_agent.tracing.values.histories import Histories
from otel_agent.tracing.values.walker import Walker
from tests.privacy.private_values import CARD, EMAIL, KEY, PASSWORD, TEXT, left_in

OPENING = {"role": "system", "content": "Answer briefly, and don’t guess. " * 80}

texts = st.sampled_from(["hello", "password", "--token", "value", "order", PASSWORD, KEY, EMAIL, CARD, TEXT])
keys = st.sampled_from(["role", "content", "name", "value", "password", "phone", "type", "default", "token"])
values = st.recursive(
    texts | st.sampled_from([None, True, 7, 13872640951]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
SURROUNDINGS = [
    lambda history: history,
    lambda history: {"messages": history, "api_key": KEY},
    lambda history: {"state": {"old": history[:-1], "new": history}},
    lambda history: {"phones": history},
    lambda history: {"credentials": {"messages": history}},
    lambda history: {"name": "password", "value": history},
    lambda history: {"password": {"anyOf": history}},
]


@pytest.mark.parametrize("masking", [None, Masking(fields=["messages"]), Masking(hook=str.upper)])
@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(values | st.dictionaries(keys, values, max_size=3), max_size=8))
@example([{"type": "string", "default": PASSWORD}])
@example(["--token", {}, PASSWORD, {"name": "password"}, {"value": PASSWORD}])
def test_a_growing_history_is_masked_as_it_would_be_whole(home, masking, items):
    masker = masker_for(home, masking)
    histories = Histories(masker)
    for count in range(len(items) + 1):
        for surround in SURROUNDINGS:
            plain = surround([OPENING, *items[:count]])
            assert histories.masked_json(plain) in (None, masker.json(encode(plain)))


def test_only_what_is_new_in_a_history_is_masked_again(home):
    seen = []
    histories = Histories(masker_for(home, Masking(hook=lambda text: seen.append(text) or text)))
    chat = [OPENING]
    for number in range(5):
        chat.append({"role": "user", "content": f"question {number}"})
        assert json.loads(histories.masked_json({"messages": chat})) == {"messages": chat}
    assert seen.count(OPENING["content"]) == seen.count("question 2") == 1


def test_a_message_edited_in_place_is_recorded_as_it_now_is(recorded):
    ask = trace_step("ask")(lambda messages: None)
    chat = [dict(OPENING), *({"role": "user", "content": f"question {n}"} for n in range(5))]
    ask(chat)
    chat[2]["content"] = f"my key is {KEY}"
    ask([*chat, {"role": "user", "content": "half an emoji \ud83d"}])
    ask(chat)
    assert recorded.text().count("my key is [masked:api_key:") == 2
    assert not left_in(recorded.text())


@pytest.mark.parametrize("room", [300, 100_000])
@pytest.mark.parametrize(
    "odd",
    [
        {"content": "x" * 9000},
        {"content": "see data:image/png;base64," + "QUJD" * 30},
        {"media_type": "image/png", "data": "QUJD" * 30},
        {"content": (1, 2)},
        {1: "one"},
        {},
        "text",
    ],
)
def test_rows_of_text_read_the_same_together_as_one_by_one(odd, room):
    rows = [{"role": "user", "content": f"question {n}"} for n in range(5)] + [odd]
    together, one_by_one = Walker(room), Walker(room)
    assert together.plain(rows) == one_by_one.plain(tuple(rows))
    assert (together.room, together.whole) == (one_by_one.room, one_by_one.whole)
