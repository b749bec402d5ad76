"""The geometry of the overview's charts, in percent of the plot, so that they fit any width."""

from collections.abc import Callable, Sequence
from itertools import groupby
from math import ceil, floor, log10
from typing import NamedTuple

from otel_agent.analysis import wording
from otel_agent.store.views import Bucket

_MINUTE, _HOUR, _DAY = 60, 3_600, 86_400
_BUCKET_SECONDS = (
    *(1, 2, 5, 10, 30),
    *(minutes * _MINUTE for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * _HOUR for hours in (1, 2, 4, 6, 12)),
    *(days * _DAY for days in (1, 2, 7, 14, 30)),
)
_MOST_BUCKETS = 60
_FEWEST_BUCKETS = 16
_THINNEST_BAR = 1.0


class Axis(NamedTuple):
    """Equal stretches of time, aligned as the store aligns its buckets."""

    seconds: int
    starts: range  # nanoseconds

    @classmethod
    def covering(cls, first: int, last: int) -> "Axis":
        least = max(last - first, 0) / 1e9 / _MOST_BUCKETS
        seconds = next((each for each in _BUCKET_SECONDS if each >= least), ceil(least))
        width = seconds * 10**9
        end = (last // width + 1) * width
        return cls(
            seconds, range(max(min(first // width * width, end - _FEWEST_BUCKETS * width), 0), end, width)
        )

    @property
    def ticks(self) -> list[int]:
        return [self.starts.start, (self.starts.start + self.starts.stop) // 2, self.starts.stop]

    @property
    def tick_form(self) -> str:
        if self.seconds < _MINUTE:
            return "clock"
        return "hour" if self.seconds < _HOUR else "minute" if self.seconds < 4 * _HOUR else "day"


class Series(NamedTuple):
    name: str
    tone: str
    read: Callable[[Bucket], float | None]
    worded: Callable[[Bucket], str] | None = None  # if the number alone would mislead


class Reading(NamedTuple):
    series: Series
    text: str
    y: float | None  # from the top; None if the value is unknown
    height: float


class Column(NamedTuple):
    x: float
    start: int
    end: int
    readings: list[Reading]


class Chart(NamedTuple):
    title: str
    series: Sequence[Series]
    scale: list[str]  # from the top down
    width: float  # of a column
    columns: list[Column]
    lines: list[tuple[str, str]]  # each one's tone and points
    has_bars: bool


def charts_of(axis: Axis, buckets: list[Bucket]) -> list[Chart]:
    runs = (
        Series("Completed", "good", lambda at: at.ok),
        Series("Other", "warning", lambda at: at.runs - at.ok),
    )
    rate = (Series("Completed", "good", lambda at: at.completion_rate),)
    cost = (Series("Cost", "accent", lambda at: at.cost_usd, _cost_in),)
    tokens = (
        Series("In", "model", lambda at: at.input_tokens),
        Series("Out", "tool", lambda at: at.output_tokens),
    )
    latency = (
        Series("p50", "model", lambda at: at.duration_ms.p50),
        Series("p95", "agent", lambda at: at.duration_ms.p95),
    )
    return [
        _chart("Runs", runs, wording.tokens, axis, buckets, has_bars=True, least_top=2),
        _chart("Completion rate", rate, wording.percent, axis, buckets, least_top=1),
        _chart("Cost", cost, wording.money, axis, buckets, has_bars=True),
        _chart("Tokens", tokens, wording.tokens, axis, buckets, has_bars=True, least_top=2),
        _chart("Latency", latency, wording.duration, axis, buckets),
    ]


def _cost_in(bucket: Bucket) -> str:
    return wording.cost(bucket.cost_usd, bucket.unpriced_calls)


def _chart(
    title: str,
    series: Sequence[Series],
    worded: Callable[[float | None], str],
    axis: Axis,
    buckets: list[Bucket],
    *,
    has_bars: bool = False,
    least_top: float = 0,
) -> Chart:
    """Bars are stacked. Lines break where there were no runs, or the figure is unknown."""
    buckets = [bucket for bucket in buckets if bucket.start_time_unix_nano in axis.starts]
    known = [[each.read(bucket) or 0 for each in series] for bucket in buckets]
    top = _rounded_up(max([least_top, *map(sum if has_bars else max, known)]))
    width = 100 / len(axis.starts)
    columns = {}
    for bucket in buckets:
        start, readings, below = bucket.start_time_unix_nano, [], 0.0
        for each in series:
            value = each.read(bucket)
            text = each.worded(bucket) if each.worded else worded(value)
            height = max(value / top * 100, _THINNEST_BAR) if value else 0
            y = None if value is None else round(100 - below - height, 2)
            readings.append(Reading(each, text, y, round(height, 2)))
            below += height * has_bars
        x = round(axis.starts.index(start) * width, 3)
        columns[start] = Column(x, start, start + axis.starts.step, readings)
    lines = []
    for index, each in enumerate(() if has_bars else series):
        points = [_point(columns.get(start), index, width) for start in axis.starts]
        lines += [(each.tone, " ".join(stretch)) for is_drawn, stretch in groupby(points, bool) if is_drawn]
    scale = [worded(top), worded(top / 2), worded(0)]
    return Chart(title, series, scale, round(width, 3), list(columns.values()), lines, has_bars)


def _point(column: Column | None, index: int, width: float) -> str:
    if column is None or (y := column.readings[index].y) is None:
        return ""
    return f"{column.x + width / 2:.2f},{y}"


def _rounded_up(value: float) -> float:
    """A round number whose half is round too."""
    if value <= 0:
        return 1
    unit = 10.0 ** floor(log10(value))
    steps = (1, 2, 4, 6, 8, 10) if unit == 1 else (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10)
    return next((step * unit for step in steps if step * unit >= value), value)
