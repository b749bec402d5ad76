"""The tracer's benchmarks still run, and their checks still bite. No time is asserted."""

import sys

import pytest

from benchmarks import report
from benchmarks.harness import WrongResult
from benchmarks.tracer.cases import CASES
from benchmarks.tracer.sink import running_sink
from benchmarks.workloads import Workload
from tests.support.programs import ROOT, run


def rows_of(*arguments):
    printed = run(sys.executable, "-m", "benchmarks", "--quick", "--no-peers", *arguments, cwd=ROOT).stdout
    return [line.strip("| ").split(" | ") for line in printed.splitlines() if line.startswith("| ")][1:]


def test_each_row_of_the_tracer_has_our_figure_and_none_of_an_absent_peer():
    rows = rows_of("tracer")
    assert len(rows) == 6
    assert all(row[1][0].isdigit() for row in rows)
    assert {row[3] for row in rows if row[2] == "Traceloop"} == {"–"}


def test_a_wide_case_is_measured_at_two_sizes():
    ((name, size, usual, tenfold, _),) = rows_of("wide", "--only", "async")
    assert (name, size) == ("Async steps, ten at a time", "200 steps")
    assert usual.endswith("µs a step") and tenfold.endswith("µs a step")


@pytest.mark.parametrize("name", CASES)
def test_each_wide_case_records_steps(name, recorded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("benchmarks.tracer.cases.ITEMS", 20)
    work, units = CASES[name].prepare(Workload(1), 10)
    work()
    assert units > 0
    assert len(recorded.spans()) > 1


def test_missing_spans_void_a_measurement():
    with running_sink() as sink, pytest.raises(WrongResult, match="delivered 0 spans instead of 3"):
        sink.expect("a tracer", 3)


def test_figures_are_replaced_in_place_and_a_missed_target_says_so(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- figures: a -->\nold\n<!-- end of figures -->\nafter\n")
    table = report.compared([report.Comparison("Work", "s", 3, "Peer", 4, at_most=0.5)])
    report.write_into(page, "a", report.markdown(table))
    text = page.read_text("utf-8")
    assert "| Work | 3.00 s | Peer | 4.00 s | 0.75× | ≤ 0.5×, **missed** |" in text
    assert text.startswith("before") and text.endswith("after\n") and "old" not in text
