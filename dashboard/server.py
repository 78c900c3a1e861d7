"""Starts Streamlit on loopback, with its ways of reaching out turned off."""

import sys
from pathlib import Path

from streamlit import net_util
from streamlit.web import bootstrap


def serve(store: str, port: int) -> None:
    settings = {
        "server_address": "127.0.0.1",
        "server_port": port,
        "server_allowedHosts": ["127.0.0.1", "localhost"],
        "server_headless": True,
        "server_fileWatcherType": "none",
        "browser_gatherUsageStats": False,
        "client_toolbarMode": "viewer",
        "client_showErrorLinks": False,
        "logger_hideWelcomeMessage": True,
        "global_developmentMode": False,
    }
    # No setting stops these look-ups, which a WebSocket from a foreign origin sets off.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    bootstrap.load_config_options(settings)
    bootstrap.run(str(Path(__file__).with_name("app.py")), False, [store], settings)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
