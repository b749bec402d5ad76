import time

import pytest

from otel_agent.faults import UserError
from otel_agent.server.parameters import (
    FILTER,
    filter_as_text,
    filter_of,
    parse_duration,
    parse_parameters,
    parse_time,
)
from otel_agent.store.views import Filter
from tests.support.programs import run_python

NINE_UTC = 1_790_845_200 * 10**9  # on 2026-10-01


@pytest.mark.parametrize(
    ("text", "nanoseconds"),
    [
        ("2026-10-01T09:00:00Z", NINE_UTC),
        ("2026-10-01 09:00Z", NINE_UTC),
        ("2026-10-01T17:00:00+08:00", NINE_UTC),
        ("2026-10-01T17:00:00 08:00", NINE_UTC),
        ("2026-10-01T17:00:00.000001 08:00", NINE_UTC + 1000),
        (str(NINE_UTC + 1), NINE_UTC + 1),
        ("1900-01-01T00:00Z", 0),
        ("9000-01-01T00:00Z", 2**63 - 1),
        ("99999w", 0),
    ],
)
def test_times(text, nanoseconds):
    assert parse_time(text) == nanoseconds


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be set here")
def test_a_time_without_a_zone_is_local():
    source = "from otel_agent.server.parameters import parse_time; print(parse_time('2026-10-01 17:00'))"
    assert int(run_python(source, env={"TZ": "CST-8"}).stdout) == NINE_UTC


def test_an_age_counts_back_from_now():
    before, parsed, after = time.time_ns(), parse_time("1.5h"), time.time_ns()
    assert before <= parsed + 5400 * 10**9 <= after


@pytest.mark.parametrize("text", ["yesterday", "24", "-1h", "1y", "2026-13-01", "1790845200", "٣h", "\x00"])
def test_what_is_no_time_is_refused(text):
    for parse in (parse_time, parse_duration):
        with pytest.raises(UserError, match="such as"):
            parse(text)


def test_every_field_of_a_filter_is_a_parameter_and_survives_as_text():
    where = Filter(
        0, NINE_UTC + 1, "s", "a", "c", "u", "m", "t", "ok", "any", True, 0.0, 1e-07, 0.1, 5.0, "臺 北"
    )
    assert list(FILTER) == list(Filter.__struct_fields__) == list(filter_as_text(where))
    assert filter_of(parse_parameters(filter_as_text(where).items(), FILTER)) == where


def test_the_first_and_last_dates_mean_no_limit():
    assert (parse_time("0001-01-01"), parse_time("9999-12-31T23:59:59-08:00")) == (0, 2**63 - 1)
