import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.analysis.align import align
from otel_agent.analysis.line_diff import changed_lines


def checked(a, b):
    matches = align(a, b)
    assert all(a[x] == b[y] for x, y in matches)
    assert all(x1 < x2 and y1 < y2 for (x1, y1), (x2, y2) in pairwise(matches))
    return len(matches)


def longest_common(a, b):
    row = [0] * (len(b) + 1)
    for item in a:
        above = row[:]
        for y, other in enumerate(b):
            row[y + 1] = above[y] + 1 if item == other else max(row[y], above[y + 1])
    return row[-1]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("abcd", max_size=14), st.text("abce", max_size=14))
def test_short_sequences_are_aligned_as_well_as_can_be(a, b):
    assert checked(a, b) == longest_common(a, b)


@pytest.mark.parametrize("distinct", [2, 20, 10**9])
def test_long_sequences_with_many_edits_keep_most_of_what_they_share(distinct):
    draw = random.Random(distinct)
    whole = [draw.randrange(distinct) for _ in range(10_000)]
    a, b = ([item for item in whole if draw.random() > 0.03] for _ in range(2))
    if distinct > 20:
        b = b[300:] + b[:300]
    assert checked(a, b) > 0.9 * len(a)


def test_a_much_longer_loop_matches_all_of_the_shorter():
    assert checked("x" + "ab" * 2000 + "z", "y" + "ab" * 5000 + "z") == 4001


def test_a_change_is_shown_with_its_neighbours():
    old = "\n".join("abcdefghij")
    assert changed_lines(old, old.replace("f", "F")) == [" …", " d", " e", "-f", "+F", " g", " h"]


def test_a_change_deep_in_a_long_line_is_in_view():
    removed, added = changed_lines("x" * 5000 + "Taipei" + "y" * 5000, "x" * 5000 + "Tainan" + "y" * 5000)
    assert "Taipei" in removed and "Tainan" in added and len(added) < 250


def test_a_large_change_is_cut_visibly():
    lines = changed_lines("", "\n".join(map(str, range(1000))))
    assert lines[-1] == "+… and 970 more lines"
