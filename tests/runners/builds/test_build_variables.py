"""What a pull request's build can see of the environment."""

import pytest

from tests.support.careless_build import Acme
from tests.support.history import TINY, backend_package

pytestmark = pytest.mark.index

CREDENTIALS = {
    "GITHUB_TOKEN": "secret-1",
    "ACME_DEPLOY": "secret-2",
    "SSH_AUTH_SOCK": "secret-3",
    "CARGO_REGISTRY_TOKEN": "secret-4",
    "UV_INDEX_ACME_PASSWORD": "secret-5",
    "ftp_proxy": "user:secret-7@proxy.example:21",
    "NIX_CONFIG": "access-tokens = forge.example=secret-8",
    "CCACHE_SECONDARY_STORAGE": "https://cache.example|bearer-token=secret-9",
    "CONDA_CHANNEL_ALIAS": "https://channels.example/t/secret-10",
    "SCCACHE_REDIS": "redis://user:secret-6@cache.example",
}


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    ordinary = {"CFLAGS": "-O1", "LICENSE_TOKEN": "wanted", "FLAVOUR": "npu"}
    for name, value in (CREDENTIALS | ordinary).items():
        monkeypatch.setenv(name, value)


def test_commands_get_the_toolchains_variables_and_those_that_the_config_names(project):
    acme = Acme(project, "build = ['env > made; echo $FLAVOUR']\nenv.LICENSE_TOKEN = '{node}'")
    seen = (acme.built(acme.first) / "made").read_text()
    assert "secret-" not in seen
    wanted = {"CFLAGS=-O1", "LICENSE_TOKEN=wanted", "FLAVOUR=npu"}
    assert wanted | {"SCCACHE_REDIS=redis://cache.example"} <= set(seen.splitlines())


@pytest.mark.parametrize("way", ["checkout", "folder", "dynamic requirements"])
def test_a_packages_own_build_gets_no_credential(project, monkeypatch, way):
    seen = project.folder / "seen"
    code = f"import os; print(os.environ, file=open({str(seen)!r}, 'a'))"
    files = backend_package(code, at="ffi/" if way == "folder" else "")
    settings = "env.LICENSE_TOKEN = '{node}'"
    if way == "folder":
        keys = f"runner = '{TINY.runner}'\nrequires = ['{{checkout}}/ffi']\n"
        monkeypatch.setattr(type(TINY), "keys", keys)
        settings += "\nbuild = ['true']"
    if way == "dynamic requirements":
        described = files["pyproject.toml"].partition("[project]")[0]
        metadata = "[tool.flit.metadata]\nmodule = 'acme_ffi'\nauthor = 'Acme'"
        files["pyproject.toml"] = described + metadata
        files["src/acme_ffi/__init__.py"] = "'Made up'\n__version__ = '1.0'"
    acme = Acme(project, settings, files)
    acme.built(acme.first)
    assert "secret-" not in seen.read_text()
    assert "'LICENSE_TOKEN': 'wanted'" in seen.read_text()
