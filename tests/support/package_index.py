"""A package index on loopback, and a made-up compiler to publish on it."""

import contextlib
import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy

from tests.support.history import save_models
from tests.support.wheels import write_wheel

DAY = "2026-03-01T00:00:00Z"

_ADAPTER = """
import numpy as np
from zoowatch_probe.adapter import Adapter, Program

class Toy(Adapter):
    module = "toy"
    frontend_packages = ()

    def load(self, model):
        return "relu"

    def compile(self, module, runnable):
        import toy
        if toy.IS_BAD and module == "relu":
            raise LookupError("There is no kernel.")
        return module

    def bind(self, compiled, inputs, names):
        return Program(lambda: [np.maximum(*inputs, 0)])

    def sample(self):
        return "sample", [np.float32([1])], [np.float32([1])]
"""


class Index:
    def __init__(self, folder, url):
        self.folder = folder
        self.url = url
        self.files = {}  # the JSON of each file, by its name
        self.lengths = {}  # what a HEAD request is told in place of the truth
        self.downloads = []

    def publish(self, package, version, requires=(), contents=None, **facts):
        """`facts` are keys of the simple API's JSON, with `_` for `-`. None leaves a key out."""
        wheel = write_wheel(self.folder, package, version, contents or {}, requires)
        name = wheel.name.replace("any", facts.pop("platform", "any"))
        wheel = wheel.rename(wheel.with_name(name))
        metadata = f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
        metadata += "".join(f"Requires-Dist: {text}\n" for text in requires)
        wheel.with_name(f"{name}.metadata").write_text(metadata)
        facts = {"upload_time": DAY, "size": wheel.stat().st_size, "core_metadata": True} | facts
        hashes = {"sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()}
        entry = {"filename": name, "url": f"/files/{name}", "hashes": hashes}
        for key, value in facts.items():
            if value is not None:
                entry[key.replace("_", "-")] = value
        self.files[name] = entry
        return name

    def release(self, version, is_bad=False, requires=(), **facts):
        """Publishes the compiler. It borrows our NumPy, which so need not be on the index."""
        contents = {
            "toy/__init__.py": f"__version__ = '{version}'\nIS_BAD = {is_bad}",
            "numpy.pth": str(self.folder / "borrowed"),
        }
        return self.publish("toy", version, requires, contents, **facts)

    def answer(self, method, path):
        """Returns the status, the length and the body."""
        _, kind, name, *_ = path.replace("%2B", "+").split("/")
        if kind == "files":
            body = (self.folder / name).read_bytes()
            if method == "HEAD":
                return 200, self.lengths.get(name, len(body)), b""
            if name.endswith(".whl"):
                self.downloads.append(name)
            return 200, len(body), body
        prefix = name.replace("-", "_") + "-"
        files = [entry for file, entry in self.files.items() if file.startswith(prefix)]
        body = json.dumps({"files": files}).encode()
        return 200 if files else 404, len(body), body


@contextlib.contextmanager
def serving_index(folder):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            status, length, body = index.answer(self.command, self.path)
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.send_header("Content-Length", str(length))
            self.send_header("Cache-Control", "no-cache")
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = respond

        def log_message(self, *_):
            pass

    (folder / "borrowed").mkdir(parents=True)
    for part in Path(numpy.__file__).parents[1].glob("numpy*"):
        if part.suffix != ".dist-info":
            (folder / "borrowed" / part.name).symlink_to(part)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        index = Index(folder, f"http://127.0.0.1:{server.server_port}/simple")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield index
        finally:
            server.shutdown()


def configure_toy(project, keys=""):
    project.write("adapter/toy_adapter.py", _ADAPTER)
    save_models(project.folder, "Relu")
    config = f"""
        [compilers.toy]
        runner = "adapter/toy_adapter.py:Toy"
        python = "{sys.executable}"
        {keys}
    """
    return project.write("zoowatch.toml", config)
