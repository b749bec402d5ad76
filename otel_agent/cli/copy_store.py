from contextlib import closing

import click

from otel_agent.analysis.wording import plural, safe_line
from otel_agent.cli.options import home_option
from otel_agent.cli.render.progress import progress_bar
from otel_agent.faults import UserError
from otel_agent.home import find_home
from otel_agent.server.presence import find_service
from otel_agent.store.views import Filter


@click.command("copy-store")
@click.argument("target", metavar="ADDRESS")
@click.option(
    "--from", "source", metavar="ADDRESS", help="The store to copy.  [default: the data folder's DuckDB]"
)
@home_option
def command(target: str, source: str | None, home: str | None) -> None:
    """Copy every run into the store at ADDRESS: clickhouse://..., chdb:///... or a file ending in .duckdb.

    Runs that are there already stay, and copying again only adds what is new.
    """
    from otel_agent.store.opening import OWN_STORE, open_store, store_file

    folder = find_home(home)
    source = source or OWN_STORE
    source_file = store_file(folder, source)
    if source == target or (source_file and source_file == store_file(folder, target)):
        raise UserError("That would copy a store onto itself. Give another address.")
    if source_file and not (folder if source == OWN_STORE else source_file).exists():
        raise UserError(f"There is no store at {safe_line(str(source_file))}. Check --home or --from.")
    if source == OWN_STORE and find_service(folder):
        raise UserError("A service is using this data folder. Stop it, copy, and start it again.")

    with closing(open_store(folder, source)) as origin, closing(open_store(folder, target)) as destination:
        # A store that is named outright, such as a backup, is copied as it is, without this folder's journal.
        if source == OWN_STORE:
            origin.catch_up()
        origin.settle()
        stats = origin.stats(Filter())
        with progress_bar("Copying", stats.runs.count) as advance:
            origin.copy_to(destination, advance)
        copied = f"{plural(stats.runs.count, 'run')} with {plural(stats.spans, 'span')}"
        click.echo(f"Copied {copied} to {safe_line(destination.place)}.")
