"""zoowatch dashboard"""

import os
import socket
import sys
from typing import Annotated

import typer

from runners.cli import options, terminal
from zoo.errors import UserError


def dashboard(
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=1, max=65535, help="On 127.0.0.1.")
    ] = 8501,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Serve the dashboard on this machine, until Ctrl-C."""
    from zoo.store.database import Store

    path = options.store_to_read(config, store)
    if Store(path).exists():
        Store.open(path)  # The pages never write, so they cannot upgrade or catch up.
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind(("127.0.0.1", port))
        except OSError as error:
            raise UserError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
            ) from error
    terminal.say(f"The dashboard of {path} is at http://127.0.0.1:{port} (Ctrl-C stops it).")
    # -P: a folder called dashboard or zoo where the user stands must not be taken for ours.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "dashboard.server", str(path), str(port)])
