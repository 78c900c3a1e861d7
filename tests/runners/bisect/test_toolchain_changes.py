"""An upgrade of the toolchain between two native builds blames no commit."""

import pytest

from tests.support.history import native_repo, save_models

pytestmark = [pytest.mark.probe, pytest.mark.index, pytest.mark.system]


@pytest.mark.parametrize(
    "header, status, told",
    [
        ("2\n", 0, "now gives another result. Nothing that zoowatch records differs"),
        ("#ifndef PORTED\n#error\n#endif\n2\n", 3, "no longer builds, so no commit can be blamed"),
    ],
)
def test_a_gate_builds_its_base_again_and_names_the_machine(project, header, status, told):
    repo = native_repo(project, project.folder / "builds.log")
    repo.native("base", "\n#include <gain.h>\n")
    repo.native("head", "\n#define PORTED\n#include <gain.h>\n")
    save_models(project.folder / "zoo", "Relu", "Abs")
    project.env = {"CPATH": str(project.folder / "system")}
    project.write("system/gain.h", "1\n")
    # So relu first passes in the gate itself, on the native build from before the upgrade.
    project.run("zoo/abs.onnx", "--pipeline=acme", "--build", repo.spec("base"))

    project.write("system/gain.h", header)
    ends = ["--base", repo.spec("base"), "--head", repo.spec("head")]
    report = project.json("gate", "zoo", "--pipeline=acme", *ends, expect=status)
    (note,) = report["notes"]
    assert told in note and not report["regressions"] and not report["flaky"]
    assert project.sql("SELECT status, models FROM culprits") == [
        {"status": "machine", "models": ["relu"]}
    ]


def test_a_build_of_a_toolchain_that_was_since_mended_excuses_nothing(project):
    repo = native_repo(project, project.folder / "builds.log")
    repo.native("base", "\n#include <gain.h>\n")
    repo.native("miscompiling", "3")
    save_models(project.folder / "zoo", "Relu")
    project.env = {"CPATH": str(project.folder / "system")}
    for header, flags in [("1\n", []), ("2\n", ["--rerun"])]:
        project.write("system/gain.h", header)
        project.run("zoo", "--pipeline=acme", "--build", repo.spec("base"), *flags)

    project.write("system/gain.h", "1\n")
    ends = ["--base", repo.spec("base"), "--head", repo.spec("miscompiling")]
    (entry,) = project.json("gate", "zoo", "--pipeline=acme", *ends, expect=1)["regressions"]
    assert entry["culprit"]["candidates"] == [repo.ids["miscompiling"]]
