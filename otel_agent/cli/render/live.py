"""What is new in runs that keep changing, a line for each thing."""

from collections import OrderedDict
from collections.abc import Iterator

import msgspec

from otel_agent.analysis import wording
from otel_agent.analysis.layout import Line, cut, wrapped
from otel_agent.analysis.outline import StepRow
from otel_agent.analysis.run import Finding, Run
from otel_agent.analysis.tree_layout import NAME_LIMIT, error_of, step_label
from otel_agent.cli.feeds import RUNS_REMEMBERED, Change
from otel_agent.cli.render.output import local_time
from otel_agent.cli.render.runs import SHORT_ID, figures, finding_lines, remark, verdict


class News(msgspec.Struct, omit_defaults=True):
    event: str  # "step_open", "step", "finding" or "run"
    run_id: str
    time_unix_nano: int
    step: StepRow | None = None
    finding: Finding | None = None
    run: Run | None = None


class Newsroom:
    """Remembers what was said of each run."""

    def __init__(self) -> None:
        self._said: OrderedDict[str, set[tuple[str, str]]] = OrderedDict()

    def news_of(self, change: Change) -> Iterator[News]:
        said = self._said.setdefault(change.run.id, set())
        self._said.move_to_end(change.run.id)
        if len(self._said) > RUNS_REMEMBERED:
            self._said.popitem(last=False)
        for subject, news in _all_news(change):
            if (news.event, subject) not in said:
                said.add((news.event, subject))
                yield news


def _all_news(change: Change) -> Iterator[tuple[str, News]]:
    run = change.run
    for step in sorted(change.steps, key=_time_of):
        if step.duration_ms is None:
            if run.outcome == "running":
                yield step.span_id, News("step_open", run.id, _time_of(step), step)
        elif _time_of(step) > change.known_until:
            yield step.span_id, News("step", run.id, _time_of(step), step)
    end = run.start_time_unix_nano + round(run.duration_ms * 1e6)
    for finding in run.findings:
        yield finding.kind + "".join(finding.span_ids[:1]), News("finding", run.id, end, finding=finding)
    # Until its root arrives a run only looks incomplete. One that died names the step that it was in.
    if run.outcome != "running" and (run.outcome != "incomplete" or run.open_step):
        yield f"{run.outcome} {run.spans}", News("run", run.id, end, run=run)


def _time_of(step: StepRow) -> int:
    return step.start_time_unix_nano + round((step.duration_ms or 0) * 1e6)


def news_lines(news: News, width: int | None) -> list[Line]:
    lead: Line = [(f"{local_time(news.time_unix_nano, '%H:%M:%S'):8} {news.run_id[:SHORT_ID]} ", "faint")]
    if news.finding:
        return [[*lead, *line] for line in finding_lines(news.finding, width and width - len(lead[0][0]))]
    if news.run:
        name = wording.safe_line(news.run.name, NAME_LIMIT)
        lines = [cut([*lead, (f"● {name} ", "strong"), *verdict(news.run)], width)]
        said = " · ".join(filter(None, (figures(news.run), wording.safe_line(remark(news.run), 200))))
        return lines + wrapped([(" " * (len(lead[0][0]) + 2), "plain")], said, "plain", width)
    assert news.step
    step = news.step
    facts = ["running" if step.duration_ms is None else wording.duration(step.duration_ms)]
    if step.usage and not step.replayed:
        facts.append(
            f"{wording.tokens(step.usage.input_tokens)} in, {wording.tokens(step.usage.output_tokens)} out"
        )
        facts.append("unpriced" if step.cost_usd is None else wording.money(step.cost_usd))
    line: Line = [*lead, ("  ", "plain"), *step_label(step), ("  " + " · ".join(facts), "faint")]
    return [cut([*line, ("  " + error_of(step), "bad")], width)]
