"""GitHub Enterprise on loopback: the operations that zoowatch uses, after its API description."""

import contextlib
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "ghs_made0up0for0these0tests"
OURS, UPSTREAM = {"id": 1, "full_name": "acme/acme"}, {"id": 2, "full_name": "upstream/acme"}
PAGE = 2  # It may give fewer than were asked for.
_ROOT = "/api/v3"


class GitHub:
    def __init__(self, url):
        self.api, self.login = url + _ROOT, "zoo-bot"
        self.pulls, self.comments, self.requests, self.mishaps = [], [], [], []
        self._ids = itertools.count(1)

    @property
    def config(self):
        return f'\n[github]\nrepository = "acme/acme"\napi = "{self.api}"\n'

    def add_pull(self, number, commit, merged=True, base=OURS):
        pull = {
            "number": number, "state": "closed" if merged else "open", "locked": False,
            "merged_at": "2026-10-01T12:00:00Z" if merged else None,
            "head": {"sha": commit, "repo": None}, "base": {"sha": "0" * 40, "repo": base},
        }  # fmt: skip
        self.pulls.append(pull)
        return pull

    def add_comment(self, number, body, login):
        key = next(self._ids)
        comment = {"id": key, "pr": number, "body": body, "user": login and {"login": login}}
        self.comments.append(comment | {"html_url": f"https://forge.example/pull/{number}#{key}"})
        return self.comments[-1]

    def on(self, number):
        return [each["body"] for each in self.comments if each["pr"] == number]

    def fail(self, request, answer, acts=False):
        """Once, for the next "METHOD /path" that has this pattern. None drops the connection."""
        self.mishaps.append((request, answer, acts))

    def answer(self, method, address, headers, content):
        """A status, a JSON document and headers."""
        parts = urlsplit(address)
        line = f"{method} {parts.path.removeprefix(_ROOT)}"
        self.requests.append(line)
        if mishap := next((each for each in self.mishaps if re.search(each[0], line)), None):
            self.mishaps.remove(mishap)
            if mishap[2]:
                self._operate(line, content)
            return mishap[1]() if callable(mishap[1]) else mishap[1]
        if not parts.path.startswith(_ROOT):
            return refusal(404, "Not Found")
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return refusal(401, "Bad credentials")
        status, document, more = self._operate(line, content)
        if isinstance(document, list):
            page = int(parse_qs(parts.query).get("page", ["1"])[0])
            path = line.split()[1].replace("/repos/acme/acme", "/repositories/1")
            links = [f'<{self.api}{path}?page=1>; rel="first"']
            if len(document) > page * PAGE:
                links.append(f'<{self.api}{path}?page={page + 1}>; rel="next"')
            document, more = document[(page - 1) * PAGE : page * PAGE], {"Link": ", ".join(links)}
        return status, document, more

    def _operate(self, line, content):
        method, path = line.replace("/repositories/1", "/repos/acme/acme").split()
        if content and len(content["body"]) > 65_536:
            return refusal(422, "Validation Failed")
        pulls = {str(each["number"]): each for each in self.pulls if each["base"]["repo"] == OURS}
        comments = {str(each["id"]): each for each in self.comments}
        match method, *path.split("/")[1:]:
            case "GET", "user" if self.login.endswith("[bot]"):
                return refusal(403, "Resource not accessible by integration")
            case "GET", "user":
                return 200, {"login": self.login}, {}
            case _, "repos", "acme", "former", *rest:
                moved = {"Location": "/".join([f"{self.api}/repositories/1", *rest])}
                return refusal(301 if method == "GET" else 307, "Moved Permanently", **moved)
            case "GET", "repos", "acme", "acme":
                return 200, OURS, {}
            case "GET", "repos", "acme", "acme", "commits", commit, "pulls":
                return 200, [each for each in self.pulls if each["head"]["sha"] == commit], {}
            case "GET", "repos", "acme", "acme", "pulls", number if number in pulls:
                return 200, pulls[number], {}
            case "GET", "repos", "acme", "acme", "issues", number, "comments":
                return 200, [each for each in self.comments if each["pr"] == int(number)], {}
            case "POST", "repos", "acme", "acme", "issues", number, "comments" if number in pulls:
                if pulls[number]["locked"]:
                    return refusal(403, "Unable to create comment because issue is locked.")
                return 201, self.add_comment(int(number), content["body"], self.login), {}
            case "PATCH", "repos", "acme", "acme", "issues", "comments", key if key in comments:
                comments[key]["body"] = content["body"]
                return 200, comments[key], {}
            case "DELETE", "repos", "acme", "acme", "issues", "comments", key if key in comments:
                self.comments.remove(comments[key])
                return 204, None, {}
        return refusal(404, "Not Found")


def refusal(status, message="", **headers):
    return status, {"message": message}, {k.replace("_", "-"): v for k, v in headers.items()}


@contextlib.contextmanager
def serving_github():
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            content = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "0")
            if answer := github.answer(self.command, self.path, self.headers, content):
                status, document, headers = answer
                body = b"" if document is None else json.dumps(document).encode()
                self.send_response_only(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = do_PATCH = do_DELETE = respond

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        github = GitHub(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()
