import click

from otel_agent.analysis.wording import plural
from otel_agent.cli.options import Parsed, home_option, json_option
from otel_agent.cli.render import output
from otel_agent.cli.source import open_source, url_option
from otel_agent.faults import UserError
from otel_agent.server.parameters import parse_time
from otel_agent.store.views import Filter, Pruned


@click.command("prune")
@click.option(
    "--older-than",
    "--before",
    "until",
    metavar="TIME",
    type=Parsed(parse_time),
    help="Runs that started before this: an age such as 30d, or an ISO time.",
)
@click.option("--session", metavar="ID", help="Runs in this session.")
@click.option("--user", metavar="ID", help="Runs for this user, even if the id was masked.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@home_option
@url_option
@json_option
def command(
    until: int | None,
    session: str | None,
    user: str | None,
    dry_run: bool,
    home: str | None,
    url: str | None,
    as_json: bool,
) -> None:
    """Remove whole runs from the store and the journal, for good. A run must match every option given."""
    # An unset shell variable must not widen `--older-than 1d --user "$ID"` to everyone.
    if "" in (session, user):
        raise UserError("--session and --user cannot be empty. Give an id, or leave the option out.")
    where = Filter(until=until, session=session, user=user)
    if where == Filter():
        raise UserError("Say which runs to remove, with --older-than, --session or --user.")
    with open_source(home, url) as source:
        pruned = source.prune(where, dry_run)
    if as_json:
        output.show_json(pruned)
    else:
        click.echo(_sentence(pruned))


def _sentence(pruned: Pruned) -> str:
    if not pruned.runs:
        return "No run matches, so nothing was removed."
    what = f"{plural(pruned.runs, 'run')} with {plural(pruned.spans, 'span')}"
    if pruned.dry_run:
        return f"Would remove {what}. Nothing was changed."
    megabytes = (pruned.bytes_freed or 0) / 1e6
    return f"Removed {what}." + (f" The store is {megabytes:,.1f} MB smaller." if megabytes >= 0.1 else "")
