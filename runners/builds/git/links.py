"""A commit's pull request, and its page on GitHub, GitLab or Gerrit."""

import re

_IN_SUBJECT = re.compile(r"\(([#!])(\d+)\)\s*$|^Merge pull request (#)(\d+)")
_MERGE_REQUEST = re.compile(r"^See merge request ([\w./-]*)!(\d+)\s*$", re.MULTILINE)
_REVIEWED_ON = re.compile(r"^Reviewed-on: (https?://[\w.:/+%~-]+/(\d+))\s*$", re.MULTILINE)
_ORIGIN = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/@]*@)?|[\w.-]+@)([\w.-]+)(:\d+(?=/))?[:/](.+?)(?:\.git)?/?"
)


def pull_request(subject: str, body: str) -> int | None:
    """The number in a squash's or a merge's message. A revert's own number comes last."""
    if match := _IN_SUBJECT.search(subject):
        return int(match[2] or match[4])
    # A cherry-pick keeps the earlier trailers, and gets its own last.
    trailers = _MERGE_REQUEST.findall(body) or _REVIEWED_ON.findall(body)
    return int(trailers[-1][1]) if trailers else None


def web_link(origin: str, commit: str, subject: str, body: str) -> str | None:
    """The page of a commit's PR, or else of the commit."""
    number, in_subject = pull_request(subject, body), _IN_SUBJECT.search(subject)
    if (reviews := _REVIEWED_ON.findall(body)) and int(reviews[-1][1]) == number:
        return str(reviews[-1][0])
    if not (match := _ORIGIN.fullmatch(origin)):
        return None
    port = match[2] if match[2] and origin.startswith("http") else ""
    site, project = f"https://{match[1]}{port}", match[3]
    if number is None:
        return f"{site}/{project}/commit/{commit}"
    if not in_subject:  # GitLab's trailer names the project, which may be a fork's upstream.
        return f"{site}/{_MERGE_REQUEST.findall(body)[-1][0] or project}/-/merge_requests/{number}"
    is_gitlab = in_subject[1] == "!" or "gitlab" in match[1]
    return f"{site}/{project}/{'-/merge_requests' if is_gitlab else 'pull'}/{number}"
