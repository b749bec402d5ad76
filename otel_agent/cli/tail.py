import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_agent.analysis.wording import safe_line
from otel_agent.cli.options import home_option, json_option
from otel_agent.cli.render import output
from otel_agent.cli.source import open_source, url_option
from otel_agent.home import find_home
from otel_agent.server.presence import find_service
from otel_agent.store.views import StoreUnavailable

if TYPE_CHECKING:
    from otel_agent.cli.feeds import Change

_JOURNAL_PAUSE = 0.2
_SERVICE_PAUSE = 0.5


@click.command("tail")
@json_option
@home_option
@url_option
def command(as_json: bool, home: str | None, url: str | None) -> None:
    """Print steps as they end, findings as they appear, and each run's totals. Ctrl-C stops it.

    With --json, each of those is one line of JSON.
    """
    from otel_agent.cli.render.live import Newsroom, news_lines

    newsroom = Newsroom()
    for change in _changes(find_home(home), url):
        news = list(newsroom.news_of(change))
        if as_json:
            for item in news:
                output.show_json(item, indent=0)
        elif news:
            width = output.width()
            output.show(line for item in news for line in news_lines(item, width))


def _changes(home: Path, url: str | None) -> Iterator["Change"]:
    from otel_agent.cli.feeds import JournalFeed

    # The folder's service also knows the spans that reach it over OTLP.
    if url or find_service(home):
        yield from _service_changes(home, url)
    feed = JournalFeed(home)
    output.note(f"Watching {safe_line(str(home))}. Ctrl-C stops.")
    while True:
        yield from feed.changes()
        time.sleep(_JOURNAL_PAUSE)


def _service_changes(home: Path, url: str | None) -> Iterator["Change"]:
    """Ends when the folder's own service stops. One that was given by its address is waited for."""
    from otel_agent.cli.feeds import ServiceFeed

    with open_source(home, url) as source:
        feed = ServiceFeed(source)
        output.note("Watching the service. Ctrl-C stops.")
        answering = True
        while url or find_service(home):
            try:
                yield from feed.changes()
                answering = True
            except StoreUnavailable as problem:
                if url and answering:
                    output.note(f"{safe_line(str(problem))} Still trying.")
                answering = False
            time.sleep(_SERVICE_PAUSE)
