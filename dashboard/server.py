"""Starts Streamlit, with its ways of reaching out turned off."""

import gc
import importlib
import sys
from pathlib import Path
from urllib.parse import urlsplit

from streamlit import net_util
from streamlit.web import bootstrap

from zoowatch.dashboard.visit import Source

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def serve(host: str, port: int, url: str, source: list[str]) -> None:
    """Serves the dashboard on `host` and `port` until the process is stopped.

    `url` is where browsers find it, if that is not this machine's loopback. `source` has the
    arguments of `Source.of`.
    """
    public = urlsplit(url)
    settings = {
        "server_address": host,
        "server_port": port,
        # Else a page elsewhere could point a name of its own at us, and read the store.
        "server_allowedHosts": ["127.0.0.1", "localhost", "::1", host, public.hostname or host],
        "server_corsAllowedOrigins": [f"{public.scheme}://{public.netloc}"] if url else [],
        "server_baseUrlPath": public.path.strip("/"),
        "server_headless": True,
        "server_fileWatcherType": "none",
        "runner_postScriptGC": False,  # It would walk the whole history after every poll.
        "browser_gatherUsageStats": False,
        "client_toolbarMode": "viewer",
        "client_showErrorLinks": False,
        "logger_hideWelcomeMessage": True,
        "global_developmentMode": False,
        # Streamlit's red would mean a failure here.
        "theme_light_primaryColor": "#0072b2",
        "theme_dark_primaryColor": "#56b4e9",
    }
    # No setting stops these look-ups, which a WebSocket from a foreign origin sets off.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    bootstrap.load_config_options(settings)
    _warm_up(Source.of(*source))
    script = Path(__file__).with_name("app.py")
    bootstrap.run(str(script), is_hello=False, args=source, flag_options=settings)


def _warm_up(source: Source) -> None:
    """Does before the server listens what the first visit would else wait for."""
    from zoowatch.dashboard import following

    importlib.import_module("zoowatch.dashboard.frame")
    # A page makes objects by the million, and keeps most. Collecting among them only costs time.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    following.prepare(source)


if __name__ == "__main__":
    serve(host=sys.argv[1], port=int(sys.argv[2]), url=sys.argv[3], source=sys.argv[4:])
