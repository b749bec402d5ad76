"""Listening on an address, and naming it."""

import errno
import os
import socket
from ipaddress import ip_address

from otel_agent.faults import UserError


def resolve(host: str) -> str:
    """The address that `host` stands for. IPv4 comes first, as every sender can reach it."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UserError(f"--host {host!r} is not a known name or address. Try 127.0.0.1.") from None
    return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])


def listen(address: str, port: int, option: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is already in use. Free it, or choose another with {option}."
            ) from None
        raise UserError(
            f"Cannot listen on {authority(address, port)}: {os.strerror(error.errno or 0)}. "
            f"Check --host and {option}."
        ) from None
    # Connections inherit this. Without it, a small answer waits 40 ms for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def authority(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def local_url(address: str, port: int) -> str:
    """Where a program on this machine reaches a listener."""
    if ip_address(address).is_unspecified:
        address = "::1" if ":" in address else "127.0.0.1"
    return f"http://{authority(address, port)}"
