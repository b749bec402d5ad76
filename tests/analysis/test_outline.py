import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.analysis.layout import plain_text, width_of, wrapped
from otel_agent.analysis.outline import Fold, StepRow, fold, rows_of, spent_under
from otel_agent.analysis.tree_layout import tree_lines, tree_text
from otel_agent.spans.files.reading import read_file
from otel_agent.spans.usage import Usage
from tests.support import corpus
from tests.support.step_logs import StepLog, write_log
from tests.support.totals import analyse_spans

STEP = StepRow(0, 0, "", "step", "s", 0, 1.0, False, None, None, None, None, None, None, False, None)


def rows(*described):
    return [
        msgspec.structs.replace(STEP, number=number, span_id=str(number), **fields)
        for number, fields in enumerate(described)
    ]


def test_the_tree_of_a_loop(tmp_path):
    (analysed,) = analyse_spans(read_file(write_log(tmp_path / "log", StepLog().looping(25))).spans)
    assert tree_text(analysed.nodes).splitlines() == [
        "   #  STEP                                    TIME      IN    OUT      COST",
        "      agent                                 1m 00s  21,320  1,690   $0.0042",
        "   1  ├─ model gpt-4o-mini                  1.50 s     820     65  $0.00016",
        "   2  ├─ tool read_file ✗                   830 ms",
        "      │    ToolError: No such file: notes.txt",
        "3-50  ├─ ↻ read_file ×25 ✗ 48 steps folded  56.4 s  19,680  1,560   $0.0039",
        "  51  └─ model gpt-4o-mini                  1.50 s     820     65  $0.00016",
    ]


@pytest.mark.parametrize("folder", corpus.FOLDERS)
def test_every_frameworks_loops_fold_and_totals_stay(folder):
    for analysed in analyse_spans(corpus.spans(folder)):
        steps = rows_of(analysed.nodes)
        outline = fold(steps)
        looped = any(finding.kind == "loop" for finding in analysed.run.findings)
        assert sum(isinstance(entry, Fold) for entry in outline) == looped
        tops = [spent for entry, spent in zip(outline, spent_under(outline), strict=True) if not entry.depth]
        assert sum(spent.input_tokens for spent in tops) == (analysed.run.usage or Usage()).input_tokens


def test_a_sum_with_unknown_parts_is_not_shown_as_whole():
    known = {"depth": 1, "kind": "model", "usage": Usage(10, 2), "cost_usd": 0.5}
    silent = {"depth": 1, "kind": "model", "unpriced": True}
    lines = plain_text(tree_lines(rows({}, known, silent, known | {"replayed": True}))).splitlines()
    assert lines[1].split()[-3:] == ["10+", "2+", "$0.50+"]
    assert lines[3].split()[-3:] == ["?", "?", "unknown"]
    assert lines[4].endswith("(replayed)  1.0 ms")


def test_a_very_deep_tree_stays_narrow():
    lines = tree_lines(rows(*({"depth": depth} for depth in range(5000))))
    assert max(map(width_of, lines)) < 70


TREES = st.lists(
    st.fixed_dictionaries(
        {
            "depth": st.integers(0, 3),
            "kind": st.sampled_from(["tool", "model", "step"]),
            "name": st.sampled_from(["a", "讀取檔案" * 20, "👩‍💻\x1b[2J"]),
            "failed": st.sampled_from([False, False, False, True]),
            "error_message": st.just("壞" * 90),
            "duration_ms": st.sampled_from([1.0, 1.0, 1.0, 9e6, None]),
            "repeat_of": st.sampled_from([None, 0]),
        }
    ),
    min_size=1,
    max_size=15,
)


@settings(derandomize=True, deadline=None)
@given(TREES, st.integers(60, 140))
def test_folding_loses_no_step_and_lines_fit(described, width):
    deepest = 0
    for fields in described:
        fields["depth"] = min(fields["depth"], deepest)
        deepest = fields["depth"] + 1
    steps = rows(*described)
    outline = fold(steps)
    assert [row for entry in outline for row in getattr(entry, "rows", [entry])] == steps
    assert all(row.duration_ms is not None for entry in outline for row in getattr(entry, "rows", []))
    assert max(map(width_of, tree_lines(steps, width))) <= width


def test_other_work_inside_a_loop_stays_in_sight():
    first, other = {"kind": "tool", "name": "read"}, {"kind": "tool", "name": "write"}
    again = first | {"repeat_of": 0}
    outline = fold(rows(first, again, again, other, again))
    assert [getattr(entry, "label", None) or entry.name for entry in outline] == [
        "read",
        "read ×3",
        "write",
        "read",
    ]


def test_chinese_wraps_by_cells():
    lines = wrapped([("! ", "plain")], "See " + "今天會下雨" * 3, "plain", 16)
    assert plain_text(lines).splitlines() == ["! See", "  今天會下雨今天", "  會下雨今天會下", "  雨"]
