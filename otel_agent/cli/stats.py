import sys
from collections.abc import Iterator

import click

from otel_agent.analysis import wording
from otel_agent.cli.failures import CHECK_FAILED
from otel_agent.cli.filters import SCOPE_FILTERS, explain_no_runs, filter_options
from otel_agent.cli.options import Parsed, home_option, json_option
from otel_agent.cli.render import output
from otel_agent.cli.render.stats import stats_lines
from otel_agent.cli.source import open_source, url_option
from otel_agent.faults import UserError
from otel_agent.server.parameters import FILTER, SERIES
from otel_agent.store.views import Filter, Stats


def _share(text: str) -> float:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise UserError(f"expected a share such as 0.9 or 90%, not {text!r}.")
    return round(share, 12)


@click.command("stats")
@filter_options(SCOPE_FILTERS)
@click.option(
    "--bucket", type=Parsed(SERIES["bucket"].parse), metavar="LENGTH", help=SERIES["bucket"].description
)
@click.option(
    "--fail-under-completion",
    "least_rate",
    type=Parsed(_share),
    metavar="SHARE",
    help="Exit with 1 if the completion rate is below this (0.9 or 90%), or no run has ended.",
)
@click.option(
    "--fail-over-cost",
    "most_cost",
    type=Parsed(FILTER["max_cost"].parse),
    metavar="USD",
    help="Exit with 1 if the total cost is above this, or a call has no price.",
)
@click.option(
    "--fail-on-finding",
    "kinds",
    type=Parsed(FILTER["finding"].parse),
    multiple=True,
    metavar="KIND",
    help="Exit with 1 if a run has this kind of finding, or `any`. May be repeated.",
)
@json_option
@home_option
@url_option
def command(
    where: Filter,
    bucket: int | None,
    least_rate: float | None,
    most_cost: float | None,
    kinds: tuple[str, ...],
    as_json: bool,
    home: str | None,
    url: str | None,
) -> None:
    """Show totals for runs, models and tools."""
    with open_source(home, url) as source:
        stats = source.stats(where, bucket)
    if as_json:
        output.show_json(stats)
    elif stats.runs.count:
        output.show(stats_lines(stats, output.width()))
    else:
        output.note(explain_no_runs(where, home, url))
    if breaches := list(_breaches(stats, least_rate, most_cost, kinds)):
        output.note("\n".join(f"Failed: {breach}" for breach in breaches))
        sys.exit(CHECK_FAILED)


def _breaches(
    stats: Stats, least_rate: float | None, most_cost: float | None, kinds: tuple[str, ...]
) -> Iterator[str]:
    """What is unknown fails too: a check that cannot see must not pass."""
    rate, usage = stats.runs.completion_rate, stats.usage
    if least_rate is not None:
        if rate is None:
            yield "no run has ended, so the completion rate is unknown. Check the filters and --home."
        elif rate < least_rate:
            yield (
                f"the completion rate is {wording.percent(rate)}, below {wording.percent(least_rate)}. "
                "See `otel-agent runs --needs-attention`."
            )
    if most_cost is not None:
        # Rounded, so that the error of summing floats cannot pass the limit.
        if round(usage.cost_usd or 0, 9) > most_cost:
            cost = wording.cost(usage.cost_usd, usage.unpriced_calls)
            yield f"the cost is {cost}, above {wording.money(most_cost)}. See `otel-agent runs --sort cost`."
        elif usage.unpriced_calls:
            calls = wording.plural(usage.unpriced_calls, "call")
            yield f"the cost of {calls} is unknown. Add prices to prices.toml, or record the calls' usage."
    for kind, count in stats.findings.items():
        if count and (kind in kinds or "any" in kinds):
            yield wording.safe_line(
                f"{kind} in {wording.plural(count, 'run')}. See `otel-agent runs --finding {kind}`."
            )
