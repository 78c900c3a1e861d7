"""Calls to GitHub, against a mock."""

import os
import threading

import pytest

from tests.support.github import OURS, TOKEN, UPSTREAM, refusal, serving_github
from tests.support.network import free_port
from zoowatch.runners.builds.examine import platform_name
from zoowatch.runners.cluster.batches import Call, RemoteSettings, run_batch
from zoowatch.runners.host import file_sets
from zoowatch.runners.watch import http_requests
from zoowatch.runners.watch.github.client import GitHubError
from zoowatch.runners.watch.github.gate_comment import GateComment
from zoowatch.runners.watch.github.pulls import github_for, marker
from zoowatch.zoo.config import GitHubSettings, load_config
from zoowatch.zoo.records.specs import Spec
from zoowatch.zoo.reports.markdown import plain
from zoowatch.zoo.support.errors import UserError

HEAD, BODY = "a" * 40, marker(["gate-1"]) + "Text"
NOON = {"Date": "Thu, 01 Oct 2026 12:00:00 GMT", "X-RateLimit-Remaining": "0"}
USED_UP = NOON | {"X-RateLimit-Reset": "1790856090"}  # 90 s later


def site(github, environment=(), **keys):
    settings = GitHubSettings(**{"repository": "acme/acme", "api": github.api} | keys)
    return github_for(settings, {"GITHUB_TOKEN": TOKEN, **dict(environment)}, None)


def finish(github, text="Text", parents=(), number=None, **options):
    comment = GateComment(site(github, **options), Spec("acme", "git", HEAD), parents, number)
    return comment.finish(text)


@pytest.fixture
def pull(github):
    return github.add_pull(7, HEAD, merged=False)


def test_ours_is_found_on_a_later_page_and_an_imitation_is_left_alone(github, pull):
    assert finish(github).action == "created"
    (ours,) = github.on(7)
    github.comments.clear()
    others = [(ours, "someone"), (ours, None), (f"> {ours}", "zoo-bot"), (None, "someone")]
    for body, login in [*others, (ours, "zoo-bot"), (ours, "zoo-bot")]:
        github.add_comment(7, body, login)
    assert finish(github, "News").action == "updated"
    assert github.on(7) == [*(body for body, _ in others), ours.replace("Text", "News")]
    assert finish(github, name="gpu").action == "created"


@pytest.mark.parametrize(
    ("answers", "seconds"),
    [
        ([refusal(403, "API rate limit exceeded", **USED_UP)], 90),
        ([refusal(429, Retry_After="7")], 7),
        ([refusal(403, "Wait", Retry_After="7")], 7),
        ([refusal(403, "You have exceeded a secondary rate limit.")] * 2, 60 + 120),
    ],
)
def test_a_rate_limit_is_waited_out(github, pull, answers, seconds):
    for answer in answers:
        github.fail("POST", answer)
    site(github).create(7, BODY)
    assert (github.slept, github.on(7)) == (seconds, [BODY])


def test_no_request_follows_the_last_allowed_one_and_a_long_limit_ends_them_all(github, pull):
    github.fail("/user", (200, {"login": "zoo-bot"}, USED_UP))
    impatient = site(github, wait=60)
    for _ in range(2):
        with pytest.raises(GitHubError, match="lasts another 90 s"):
            impatient.create(7, BODY)
    assert (github.requests, github.slept) == (["GET /user"], 0)


def test_writes_are_a_second_apart_and_a_read_is_tried_again(github, pull):
    ours = site(github)
    ours.update(ours.create(7, BODY), BODY)
    assert github.slept == 1
    github.fail("GET", refusal(502))
    github.fail("GET", None)
    assert len(ours.our_comments(7)) == 1


@pytest.mark.parametrize("answer", [None, refusal(502), (201, None, {})])
@pytest.mark.parametrize("acts", [True, False])
def test_a_comment_that_is_not_confirmed_is_looked_for_and_never_sent_again(
    github, pull, answer, acts
):
    github.fail("POST", answer, acts)
    assert finish(github).action == ("created" if acts else "failed")
    assert sum(each.startswith("POST") for each in github.requests) == 1
    finish(github)
    assert len(github.on(7)) == 1


def test_a_slow_answer_makes_no_second_comment(github, pull, monkeypatch):
    released, arrived, send = threading.Event(), threading.Event(), http_requests.send

    def impatient(method, url, **options):
        monkeypatch.setattr(http_requests, "TIMEOUT", 0.2 if method == "POST" else 60)
        try:
            return send(method, url, **options)
        finally:
            assert method != "POST" or arrived.wait(60)

    def never():
        arrived.set()
        released.wait(120)

    monkeypatch.setattr(http_requests, "send", impatient)
    github.fail("POST", never, acts=True)
    try:
        assert finish(github).action == "created"
    finally:
        released.set()
    assert len(github.on(7)) == 1


def test_a_renamed_repository_is_followed_and_another_host_is_not(github, pull):
    assert finish(github, repository="acme/former").action == "created"
    with serving_github() as other:
        github.fail("pulls", refusal(302, Location=f"{other.api}/user"))
        github.fail("comments", (200, [], {"Link": f'<{other.api}/user>; rel="next"'}))
        for _ in range(2):
            assert "another host" in finish(github).note
    assert not other.requests


def test_neither_netrc_nor_a_proxy_takes_the_tokens_place(github, pull, project, monkeypatch):
    monkeypatch.setenv("NETRC", str(project.write("netrc", "default login me password other")))
    monkeypatch.setenv("no_proxy", "")
    with serving_github() as proxy:
        monkeypatch.setenv("http_proxy", proxy.api)
        assert finish(github).action == "created"
    assert not proxy.requests
    monkeypatch.delenv("http_proxy")
    monkeypatch.setattr(http_requests, "is_loopback", lambda _: False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert finish(github).action == "updated"


def test_an_apps_token_has_no_user(github, pull):
    github.login = "github-actions[bot]"
    assert 'author = "APP[bot]"' in finish(github).note
    actions = {"GITHUB_ACTIONS": "true"}
    assert [finish(github, environment=actions).action for _ in range(2)] == ["created", "updated"]
    github.login, github.comments = "zoo-app[bot]", []
    assert 'author = "zoo-app[bot]"' in finish(github, environment=actions).note
    assert not github.comments and finish(github, author="zoo-app[bot]").action == "created"


@pytest.mark.parametrize(
    ("repository", "event", "action", "words"),
    [
        (UPSTREAM, "pull_request", "skipped", "from a fork, so GitHub Actions has made the token"),
        (UPSTREAM, "pull_request_target", "failed", "must be allowed to write"),
        (OURS, "pull_request", "failed", "must be allowed to write"),
    ],
)
def test_a_forks_token_is_not_to_be_mended(github, pull, repository, event, action, words):
    pull["head"]["repo"] = repository
    github.fail("POST", refusal(403, "Resource not accessible by integration"))
    comment = finish(github, environment={"GITHUB_EVENT_NAME": event})
    assert (comment.pr, comment.action) == (7, action) and words in comment.note
    assert ("tries again" in comment.note) == (action == "failed")
    assert finish(github, environment={"GITHUB_EVENT_NAME": event}).action == "created"


def test_a_gate_speaks_only_for_the_commit_that_it_tested(github, pull):
    pull["head"]["sha"] = "b" * 40
    assert "Name one with --pr" in finish(github).note
    assert "Its head is bbbbbbbbbb" in finish(github, number=7, parents=["b" * 40]).note
    assert not github.comments
    actions = {"GITHUB_REF": "refs/pull/7/merge", "GITHUB_REPOSITORY": "acme/acme"}
    assert finish(github, parents=["c" * 40, "b" * 40], environment=actions).action == "created"


def test_no_failure_and_no_comment_holds_the_token(github, pull):
    github.fail("GET", refusal(401, f"Bad credentials {TOKEN}"))
    github.fail("GET", (200, {"id": TOKEN}, {}))
    notes = [finish(github).note, finish(github).note]
    notes += [finish(github, api=f"http://127.0.0.1:{free_port()}").note]
    for note, cause in zip(notes, ["has expired", "not like GitHub's", "Refused"], strict=True):
        assert cause in note and TOKEN not in note
    finish(github, f"A log: {TOKEN}\0\ud800")
    assert github.on(7)[0].endswith("A log: ***")


@pytest.mark.parametrize(
    ("keys", "environment"),
    [
        (f'token = "{TOKEN}"', {}),
        (f"token = {TOKEN}", {}),
        (f'token_env = "{TOKEN}"', {}),
        (f'token_env = ["{TOKEN}"]', {}),
        (f'token_file = "{TOKEN}"', {}),
        (f'api = "https://{TOKEN}@forge.example"', {}),
        ("", {"GITHUB_TOKEN": f"{TOKEN}\nmore"}),
        ("", {"GITHUB_TOKEN": TOKEN, "RAY_JOB_CONFIG_JSON_ENV_VAR": f'{{"T": "{TOKEN}"}}'}),
        ("", {"GITHUB_API_URL": "http://forge.example"}),
    ],
)
def test_a_mistake_is_refused_without_printing_the_token(project, keys, environment):
    with pytest.raises(UserError) as failure:
        config = load_config(project.write("z.toml", f'[github]\nrepository = "a/b"\n{keys}'))
        github_for(config.github, environment, None)
    assert TOKEN not in str(failure.value)


def test_the_token_may_be_in_a_file_and_actions_names_its_server(github, pull, project):
    file = project.write("token", f"\ufeff{TOKEN}\r\n")
    environment = {"GITHUB_TOKEN": "another", "GITHUB_API_URL": github.api}
    assert finish(github, api=None, token_file=file, environment=environment).action == "created"


@pytest.mark.parametrize("keys", ["", 'token_file = "token"'])
def test_no_variable_keeps_the_token_while_a_command_runs(project, monkeypatch, keys):
    project.write("token", f"{TOKEN}\n")
    project.write("zoowatch.toml", f'[github]\nrepository = "a/b"\n{keys}')
    monkeypatch.setenv("GITHUB_TOKEN", "x" if keys else TOKEN)
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    monkeypatch.setenv("MIRROR", f"https://x:{TOKEN}@forge.example")
    with project.session().workspace():
        assert os.environ["MIRROR"] == "https://x:***@forge.example"
        assert not [name for name, value in os.environ.items() if TOKEN in value]
    assert os.environ["GH_TOKEN"] == TOKEN


def test_a_node_that_was_started_with_the_token_keeps_it_from_its_tasks(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setattr(file_sets, "on_remote_node", False)  # The batch sets it.
    monkeypatch.setattr("zoowatch.runners.cluster.batches._prune", lambda _: None)
    remote = RemoteSettings(platform_name(), 0, ["GITHUB_TOKEN"])
    seen, _ = run_batch([Call(lambda: [os.getenv("GITHUB_TOKEN")], ())], {}, remote)
    assert seen is None


@pytest.mark.parametrize(
    ("name", "live"),
    [
        ("@team", "@t"), ("é@team", "@t"), ("_@team", "@t"), ("a@b.org", "@b"), ("#12", "#1"),
        ("a/b#12", "#1"), ("GH-12", "-1"), ("https://a.example", "://"), ("www.a.example", "www."),
        (":x:", ":x"), ("&#64;team", "#6"),
    ],
)  # fmt: skip
def test_a_name_stays_text(name, live):
    text = plain(name)
    assert live not in text and text.replace("\\", "").replace("\u200b", "") == name


def test_a_spec_can_still_be_copied():
    assert plain("tvm@0.26.0, acme@git:main, aten::add") == "tvm@0.26.0, acme@git:main, aten::add"
