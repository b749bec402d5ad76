import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.analysis import wording


@pytest.mark.parametrize(
    ("say", "figures"),
    [
        (
            wording.money,
            {0: "$0", 1234.5: "$1,234.50", 0.0999: "$0.10", 0.052: "$0.052", 0.000314: "$0.00031"}
            | {0.00999: "$0.010", 3e-6: "$0.000003", 1e-9: "<$0.000001", -0.5: "-$0.50"},
        ),
        (
            wording.duration,
            {0: "0 ms", 0.421: "0.42 ms", 4.26: "4.3 ms", 830: "830 ms", 999.7: "1.00 s", 12_340: "12.3 s"}
            | {59_990: "1m 00s", 245_000: "4m 05s", 10_920_000: "3h 02m", 187_200_000: "2d 04h"},
        ),
        (wording.tokens, {0: "0", 48_213: "48,213", 482_130: "482k", 999_900: "1M", 1_240_000: "1.24M"}),
        (
            wording.percent,
            {0: "0%", 0.0001: "<0.1%", 0.5: "50%", 2 / 3: "66.7%", 0.9999: ">99.9%", 1: "100%"},
        ),
    ],
)
def test_figures(say, figures):
    assert {figure: say(figure) for figure in figures} == figures
    assert say(None) == "unknown"


def test_changes_carry_their_sign():
    assert (wording.money(0.5, signed=True), wording.duration(-20, signed=True)) == ("+$0.50", "-20 ms")


def test_a_total_with_unpriced_calls_is_a_lower_bound():
    assert [wording.cost(0.5), wording.cost(0.5, 2), wording.cost(None, 2)] == ["$0.50", "$0.50+", "unknown"]


def test_plurals():
    assert [wording.plural(number, "step") for number in (0, 1, 1200)] == ["0 steps", "1 step", "1,200 steps"]
    assert wording.plural(2, "retry", "retries") == "2 retries"


def test_unsafe_characters_are_spelled_out():
    assert wording.safe_line("\x1b[2Ja\r\n  b\u202e臺北\x9b") == "\\x1b[2Ja b\\u202e臺北\\x9b"
    assert wording.safe_text("a\r\n\tb\rc") == "a\n    b\\x0dc"
    assert wording.safe_line("👩\u200d💻 [bold]") == "👩\u200d💻 [bold]"


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(categories=["Cc", "Cf", "Zl", "Zp", "Lo", "Zs"])))
def test_no_text_can_act_on_a_terminal(text):
    encoded = wording.safe_json(json.dumps(text, ensure_ascii=False))
    assert json.loads(encoded) == text
    assert len(wording.safe_line(text, 10)) <= 10
    for character in wording.safe_line(text) + wording.safe_text(text).replace("\n", "") + encoded:
        assert unicodedata.category(character) not in {"Cc", "Zl", "Zp"}
        assert unicodedata.bidirectional(character) not in {"LRE", "RLE", "LRO", "RLO", "LRI", "RLI", "FSI"}
