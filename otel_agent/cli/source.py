"""Where a command gets its answers: the service that holds the data folder, or else the store itself."""

import os
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import click

from otel_agent.home import find_home
from otel_agent.server.presence import find_service
from otel_agent.server.settings import TOKEN_VARIABLE, token_from_environment
from otel_agent.store.views import STORE_VARIABLE, StoreUnavailable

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


def open_source(
    home: Path | str | None, url: str | None = None, *, create: bool = False
) -> AbstractContextManager[Source]:
    """Up-to-date `Queries`, with `add` and `prune`. Without `create`, a missing folder reads as empty."""
    if url:
        return closing(_remote(url, token_from_environment()))
    folder = find_home(home)
    try:
        return closing(_folders_source(folder, create, wait=1))
    except StoreUnavailable:
        # Another command has the store, or a service that was still starting when we looked.
        return closing(_folders_source(folder, create, wait=10))


def _folders_source(home: Path, create: bool, wait: float) -> Source:
    if service := find_service(home):
        return _remote(service.url, service.key)

    from otel_agent.store.opening import IN_MEMORY, open_store

    has_store = create or home.exists() or os.environ.get(STORE_VARIABLE)
    store = open_store(home, None if has_store else IN_MEMORY, wait=wait)
    try:
        store.catch_up()
    except BaseException:
        store.close()
        raise
    return store


def _remote(url: str, token: str | None) -> "RemoteQueries":
    from otel_agent.server.client import RemoteQueries

    return RemoteQueries(url, token)
