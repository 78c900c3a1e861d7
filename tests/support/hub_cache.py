"""Repositories in the Hugging Face client's own cache, which it reads when it is offline."""

import json

from huggingface_hub import constants


def offline_hub(project, monkeypatch):
    """Returns a function that adds a repository with `files`, and returns its folder."""
    cache = project.folder / ".hub"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))

    def add(repo, *files, config=None, commit="a" * 40):
        top = cache / f"models--{repo.replace('/', '--')}"
        folder = top / "snapshots" / commit
        folder.mkdir(parents=True)
        project.write(top / "refs/main", commit)
        for name in files:
            project.write(folder / name, f"the content of {name}")
        if config is not None:
            project.write(folder / "config.json", json.dumps(config))
        return folder

    return add
