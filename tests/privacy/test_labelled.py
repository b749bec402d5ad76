"""The published counts of misses and false alarms are those that the rules give today."""

import pytest

from tests.privacy.labelled import credentials, held_out, ordinary, personal, second_round
from tests.privacy.labelled.scoring import leaks, score
from tests.support.programs import ROOT

SETS = {
    "First | yes": credentials.CASES + personal.CASES + ordinary.CASES,
    "Second | yes": second_round.CASES,
    "Held out | no": held_out.CASES,
}


@pytest.mark.parametrize("row", SETS)
def test_the_published_counts_are_true(masker, row):
    found = score(masker, SETS[row])

    counts = f"{len(found.missed)} of {found.sensitive} | {len(found.false_alarms)} of {found.ordinary}"
    assert f"| {row} | {counts} |" in (ROOT / "docs" / "privacy.md").read_text(encoding="utf-8"), found


def test_no_case_is_counted_twice():
    cases = [case for cases in SETS.values() for case in cases]
    assert len(set(cases)) == len(cases)


def test_a_value_that_is_only_partly_masked_is_a_miss():
    assert leaks("pw=«open sesame»", "pw=[masked:secret] sesame")
    assert not leaks("pw=«open sesame»", "pw=[masked:secret]")
