"""`maxent serve`."""

import ipaddress
import re
from typing import Annotated

import typer

from maxent import limits
from maxent._util import progress
from maxent.cli.console import note
from maxent.cli.options import ModelFile, Plugins
from maxent.errors import MaxentError


def command(
    model_file: ModelFile,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also answer to this Host header, as behind a proxy. Repeatable."),
    ] = None,
    max_body: Annotated[int, typer.Option(min=1, metavar="BYTES", help="The largest request.")] = limits.REQUEST_BYTES,
    max_batch: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most documents in a request.")
    ] = limits.REQUEST_DOCUMENTS,
    max_explain: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most characters in a text to explain.")
    ] = limits.EXPLAINED_CHARACTERS,
    plugins: Plugins = None,
) -> None:
    """Answer over HTTP, with a page on which to try the model."""
    import maxent
    from maxent.serve import LOCAL_HOSTS, create_app
    from maxent.serve.listening import bound_socket, serve_until_stopped

    if wrong := [name for name in allow_host or () if not re.fullmatch(r"\*|(\*\.)?[\w.-]+|\[[\w:.]+]", name)]:
        raise MaxentError(f"--allow-host {wrong[0]}: give a name with no port, such as example.org or '*.example.org'.")
    with bound_socket(host, port) as listener, progress.listening(None):
        address, port = listener.getsockname()[:2]
        local, name = ipaddress.ip_address(address).is_loopback, f"[{address}]" if ":" in address else address
        hosts = [*LOCAL_HOSTS, host, name, *(allow_host or ())] if local or allow_host else None
        model = maxent.load(model_file, plugins or [])
        app = create_app(model, max_body=max_body, max_batch=max_batch, max_explain=max_explain, hosts=hosts)
        if not local:
            note(f"anyone who can reach {name} can use this model: there is no authentication.", "warning")
        listener.listen()
        note(f"Serving {model_file} at http://{name}:{port}/ (Ctrl-C stops it)")
        serve_until_stopped(app, listener)
