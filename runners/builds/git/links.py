"""A commit's pull request, and its page on GitHub, GitLab or Gerrit."""

import re

_IN_SUBJECT = re.compile(r"\(([#!])(\d+)\)\s*$|^Merge pull request (#)(\d+)")
_MERGE_REQUEST = re.compile(r"^See merge request ([\w./-]*)!(\d+)\s*$", re.MULTILINE)
_REVIEWED_ON = re.compile(r"^Reviewed-on: (https?://[\w.:/+%~-]+/(\d+))\s*$", re.MULTILINE)
_ORIGIN = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/@]*@)?|[\w.-]+@)([\w.-]+)(:\d+(?=/))?[:/](.+?)(?:\.git)?/?"
)


def pull_request(subject: str, body: str) -> int | None:
    """Returns the PR number in a commit's `subject` or `body`. A revert's own number comes last."""
    if match := _IN_SUBJECT.search(subject):
        return int(match[2] or match[4])
    # A cherry-pick keeps the earlier trailers, and gets its own last.
    trailers = _MERGE_REQUEST.findall(body) or _REVIEWED_ON.findall(body)
    if not trailers:
        return None
    _, number = trailers[-1]
    return int(number)


def web_link(origin: str, commit: str, subject: str, body: str) -> str | None:
    """Returns the page of the PR of `commit`, or else of the commit, on the site of `origin`."""
    number = pull_request(subject, body)
    if reviews := _REVIEWED_ON.findall(body):
        review_url, review_number = reviews[-1]
        if int(review_number) == number:
            return str(review_url)
    address = _ORIGIN.fullmatch(origin)
    if not address:
        return None
    host, port, project = address.groups()
    site = f"https://{host}"
    if port and origin.startswith("http"):  # The port of ssh is not that of the web pages.
        site += port
    if number is None:
        return f"{site}/{project}/commit/{commit}"
    in_subject = _IN_SUBJECT.search(subject)
    if not in_subject:  # GitLab's trailer names the project, which may be a fork's upstream.
        named_project, _ = _MERGE_REQUEST.findall(body)[-1]
        return f"{site}/{named_project or project}/-/merge_requests/{number}"
    if in_subject[1] == "!" or "gitlab" in host:
        return f"{site}/{project}/-/merge_requests/{number}"
    return f"{site}/{project}/pull/{number}"
