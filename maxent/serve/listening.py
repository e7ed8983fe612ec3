"""The socket, and uvicorn on it."""

import socket
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from maxent.errors import MaxentError


def bound_socket(host: str, port: int) -> socket.socket:
    """Return a socket that holds the address but refuses connections until it is told to listen."""
    try:
        # asyncio turns Nagle's delay off only on a socket that names its protocol.
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", error)
        raise MaxentError(f"Cannot listen on {host}, port {port}: {reason}. Give another --port or --host.") from None
    return listener


def serve_until_stopped(app: FastAPI, listener: socket.socket) -> None:
    """Serve an application on a socket until Ctrl-C or SIGTERM."""
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=5)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
