import json

from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.spans.cutting import cut_json, cut_text

long_text = st.builds(lambda text, times: text * times, st.text(max_size=8), st.integers(1, 300))
values = st.recursive(
    st.none() | st.integers(-(2**53), 2**53) | long_text,
    lambda inner: st.lists(inner, max_size=12) | st.dictionaries(long_text, inner, max_size=6),
    max_leaves=40,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(values, st.integers(128, 4000))
def test_cut_json_is_valid_and_fits(value, limit):
    encoded = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    cut = cut_json(encoded, limit)
    assert len(cut.encode()) <= limit
    assert type(json.loads(cut)) is type(value)
    assert cut == encoded or "…[cut: " in cut


def test_small_parts_survive_beside_a_large_one():
    cut = json.loads(cut_json(json.dumps({"body": "臺" * 9000, "path": "a.txt"}), 1000))
    assert cut["path"] == "a.txt"
    assert cut["body"].startswith("臺" * 200)


def test_values_that_differ_only_in_the_cut_part_stay_different():
    first, second = ("x" * 5000 + end for end in "ab")
    assert cut_text(first, 200) != cut_text(second, 200)
    assert cut_json(json.dumps([*first]), 200) != cut_json(json.dumps([*second]), 200)
