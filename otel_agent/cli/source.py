"""Where a command gets its answers: the service that holds the data folder, or else the store itself."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import click

from otel_agent.home import find_home
from otel_agent.server.presence import find_service
from otel_agent.server.settings import STORE_VARIABLE, TOKEN_VARIABLE, token_from_environment

if TYPE_CHECKING:
    from otel_agent.server.client import RemoteQueries
    from otel_agent.store.store import Store

Source: TypeAlias = "Store | RemoteQueries"

url_option = click.option(
    "--url",
    metavar="URL",
    envvar="OTEL_AGENT_URL",
    help=f"Ask the service at this address, with ${TOKEN_VARIABLE}.  [default: $OTEL_AGENT_URL]",
)


@contextmanager
def open_source(home: Path | str | None, url: str | None = None, *, create: bool = False) -> Iterator[Source]:
    """Up-to-date `Queries`, with `add` and `prune`. Without `create`, a missing folder reads as empty."""
    folder, token = find_home(home), token_from_environment() if url else None
    if not url and (service := find_service(folder)):
        url, token = service.url, service.key
    if url:
        from otel_agent.server.client import RemoteQueries

        with closing(RemoteQueries(url, token)) as remote:
            yield remote
        return

    from otel_agent.store.opening import open_store

    address = os.environ.get(STORE_VARIABLE) or (None if create or folder.exists() else ":memory:")
    with closing(open_store(folder, address)) as store:
        store.catch_up()
        yield store
