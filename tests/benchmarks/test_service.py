"""The service's benchmarks still run, and their checks still bite. No time is asserted."""

from collections import Counter

import pytest

from benchmarks.harness import WrongResult
from benchmarks.service.servers import Ours, send
from benchmarks.service.traffic import usual_load
from tests.benchmarks.test_smoke import rows_of


@pytest.mark.parametrize("part", ["service", "service-wide", "duckdb"])
def test_each_row_has_our_figure(part):
    figures = [row[1] for row in rows_of(part) if "MLflow's" not in row[0]]
    assert len(figures) > 5
    assert all(figure[0].isdigit() for figure in figures)


def test_a_lap_adds_new_runs_and_a_lost_request_voids_the_measurement(tmp_path):
    load = usual_load(seed=1, spans=600)
    twice = Counter({name: 2 * total for name, total in load.totals.items()})
    with Ours(tmp_path) as ours:
        first, last = load.again(1)
        send(ours.post, [*load.bodies, first])
        with pytest.raises(WrongResult, match="reports 1,121 spans, not 1,218"):
            ours.expect(twice)
        ours.post(last)
        ours.expect(twice)
