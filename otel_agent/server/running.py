"""Starting a service, and stopping it in order."""

import gc
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from ipaddress import ip_address

import uvicorn

from otel_agent.faults import UserError
from otel_agent.home import prepare_home
from otel_agent.server.access import Access
from otel_agent.server.addresses import authority, listen, local_url, resolve
from otel_agent.server.app import create_app
from otel_agent.server.presence import FolderTaken, announced
from otel_agent.server.service import Service
from otel_agent.server.settings import SHUTDOWN_SECONDS, TOKEN_VARIABLE, Settings
from otel_agent.store.opening import open_store

# Longer than senders keep an idle connection, so that none posts into one that we have just closed.
_KEEP_ALIVE_SECONDS = 100


def serve(settings: Settings, on_ready: Callable[[str, str | None], None]) -> None:
    """Run until SIGINT or SIGTERM, on the main thread. `on_ready` gets the URL and gRPC's address."""
    address = resolve(settings.host)
    on_loopback = ip_address(address).is_loopback
    if not (on_loopback or settings.token or settings.no_auth):
        raise UserError(
            f"On {settings.host}, other machines could read your prompts. Set {TOKEN_VARIABLE}, "
            "or pass --no-auth if something else keeps them out."
        )
    access = Access(settings, on_loopback=on_loopback)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(address, settings.port, "--port"))
        url = local_url(address, listener.getsockname()[1])
        # Announced before the store is opened: commands then wait in the listener's queue, not on the store.
        _take_folder(stack, settings, url, access.local_key)
        store = stack.enter_context(closing(open_store(settings.home, settings.store)))
        service = Service(settings, store, access)
        server = _http_server(service)
        grpc_address = None
        if settings.grpc_port is not None:
            from otel_agent.server.otlp_grpc import grpc_intake

            grpc_address = authority(
                address, stack.enter_context(grpc_intake(service, address, settings.grpc_port))
            )
        gc.freeze()  # what is loaded by now stays, so no collection need look at it
        # A commit needs the interpreter briefly, several times, and by default waits 5 ms for it each time.
        sys.setswitchinterval(0.0002)
        # uvicorn raises the signal again once it has stopped, and the default action would skip our clean-up.
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: _ask_to_stop(server)))
        stack.enter_context(service.upkeep())
        on_ready(url, grpc_address)
        server.run([listener])


def _take_folder(stack: ExitStack, settings: Settings, url: str, key: str) -> None:
    try:
        stack.enter_context(announced(prepare_home(settings.home), url, key))
    except FolderTaken:
        if not settings.store:  # replicas of a shared store may also share a folder
            raise
    except OSError as error:
        raise UserError(
            f"Cannot use the data folder {settings.home}: {error.strerror}. Choose another with --home."
        ) from None


def _http_server(service: Service) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(service),
        ws="none",
        lifespan="off",
        access_log=False,  # a search's text is in its URL
        log_level="warning",
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


def _ask_to_stop(server: uvicorn.Server) -> None:
    server.should_exit = True
