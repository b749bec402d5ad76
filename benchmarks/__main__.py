"""Runs the benchmarks and prints their tables in Markdown."""

import tempfile
from pathlib import Path
from pkgutil import resolve_name

import click

from benchmarks import report
from benchmarks.harness import ROOT, Plan, WrongResult, progress

# Each is a function from a `Plan` to a `report.Table`.
PARTS = {
    "tracer": "benchmarks.tracer.against_peer:measure",
    "wide": "benchmarks.tracer.wide:measure",
    "service": "benchmarks.service.against_peers:measure",
    "service-wide": "benchmarks.service.wide:measure",
    "duckdb": "benchmarks.service.large:measure_duckdb",
    "clickhouse": "benchmarks.service.large:measure_clickhouse",
}

_SIZING_PARTS = ("duckdb", "clickhouse")


@click.command(epilog=f"Parts: {', '.join(PARTS)}.")
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)), metavar="[PART]...")
@click.option(
    "--quick", is_flag=True, help="One small round: checks that it works, but the figures are rough."
)
@click.option("--peers/--no-peers", default=True, help="Install the peers and measure them too.")
@click.option("--rounds", type=click.IntRange(1), help="How many rounds each median is taken over.")
@click.option("--seed", default=1, help="Chooses the workloads' text and values.")
@click.option(
    "--only", default="", help="Only the rows whose name holds this text, in parts that can choose."
)
@click.option("--load-minutes", default=30.0, help="A large store stops growing after this long.")
@click.option("--write", is_flag=True, help="Put the tables into docs/performance.md and sizing.md.")
def main(
    parts: tuple[str, ...],
    quick: bool,
    peers: bool,
    rounds: int | None,
    seed: int,
    only: str,
    load_minutes: float,
    write: bool,
) -> None:
    """Measure the named parts, or all of them."""
    if write and (quick or only or not peers):
        raise click.UsageError("--write takes whole tables; leave out --quick, --only and --no-peers.")
    for part in parts or PARTS:
        progress(f"Measuring {part}")
        with tempfile.TemporaryDirectory(prefix="otel-agent-bench-") as scratch:
            try:
                table = resolve_name(PARTS[part])(
                    Plan(Path(scratch), quick, peers, rounds, seed, only, load_minutes)
                )
            except WrongResult as error:
                raise click.ClickException(str(error)) from None
        text = report.markdown(table)
        click.echo(f"\n## {part}\n\n{text}")
        if write:
            page = "sizing.md" if part in _SIZING_PARTS else "performance.md"
            report.write_into(ROOT / "docs" / page, part, text)


main()
