"""zoowatch dashboard"""

import ipaddress
import os
import shlex
import socket
import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from typer import Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.support.errors import UserError


@options.with_session()
def dashboard(
    session: options.Session,
    port: Annotated[
        int, Option("--port", metavar="N", min=1, max=65535, help="The port to listen on.")
    ] = 8501,
    host: Annotated[
        str,
        Option("--host", metavar="ADDRESS", help="The address to listen on. There is no login."),
    ] = "127.0.0.1",
    url: Annotated[
        str | None,
        Option("--url", metavar="URL", help="The address that browsers use, such as a proxy's."),
    ] = None,
) -> None:
    """Serve the dashboard until you press Ctrl-C."""
    from zoowatch.zoo.store.database import Store
    from zoowatch.zoo.support.cache import Lease

    if url and not (urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname):
        raise UserError(f"--url takes an address such as https://ci.example/zoowatch, not {url!r}.")
    with session.workspace() as workspace:
        path = workspace.path_to_read
        if path != session.store_path:  # An export is read from the cache, for as long as we serve.
            lease = Lease(path.parent)
            os.set_inheritable(lease.descriptor, True)
    if Store(path).exists():
        Store.open(path)  # The pages never write, so they cannot upgrade or catch up.
    else:
        terminal.say(f"There is no store at {path} yet. If you meant another, check --store.")
    bound = _try_to_listen(host, port)
    if bound.is_unspecified and not url:
        raise UserError(
            f"--host {host} needs --url, as the dashboard answers only to names that it is told: "
            f"for example --url http://{socket.gethostname()}:{port}."
        )
    if not bound.is_loopback:
        terminal.say("Anyone who can reach this port can read the store: there is no login.")
    host_in_url = f"[{host}]" if ":" in host else host
    where = url or f"http://{host_in_url}:{port}"
    terminal.say(f"The dashboard of {session.store_path} is at {where} (Ctrl-C stops it).")
    # -P: a module in the user's folder must not be taken for one of ours.
    server = [sys.executable, "-P", "-m", "zoowatch.dashboard.server", host, str(port), url or ""]
    # The pages print commands, which are pasted in any folder.
    (program,) = shlex.split(terminal.command_line())
    if os.sep in program:
        program = str(Path(program).absolute())
    server.append(program)
    for file in (path, session.store_path, session.config.file):
        server.append(str(file.absolute()) if file else "")
    os.execv(sys.executable, server)


def _try_to_listen(host: str, port: int) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Check that the server can listen on `host` and `port`, and return its address there."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((host, port))
        except OSError as error:
            raise UserError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. "
                "Choose another --port or --host."
            ) from error
        return ipaddress.ip_address(trial.getsockname()[0])
