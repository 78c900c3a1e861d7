"""The one path through TVM, Ray, DuckDB and the browser that `make test` takes."""

import pytest
from playwright.sync_api import expect

from tests.support import models
from tests.support.browser import chromium, click, open_page, serving
from tests.support.project import INSTALLED, ROOT

pytestmark = [pytest.mark.real_path, pytest.mark.whole_ray, pytest.mark.long]


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.browser
def test_a_planted_fault_is_found_stored_and_shown_with_its_pass(project):
    models.save(project.folder / "net.onnx")
    planted = ROOT / "tests/support/planted_passes.py"
    project.write("zoowatch.toml", f'pipelines.faulty.passes = ["{planted}:ill_typing"]')
    arguments = ["net.onnx", "--build=tvm@installed", "--pipeline=default", "--pipeline=faulty"]
    project.zoowatch("run", *arguments, program=INSTALLED)
    assert project.sql("SELECT pipeline, outcome, pass FROM results ORDER BY pipeline") == [
        {"pipeline": "default", "outcome": "pass", "pass": None},
        {"pipeline": "faulty", "outcome": "ill-typed", "pass": "acme.DropParameters"},
    ]

    with serving(project) as server, chromium() as browser:
        page = open_page(browser, f"{server.url}/matrix")
        expect(page.locator("table#matrix tbody tr")).to_have_count(2)
        click(page, "ill-typed", "table#matrix")
        expect(page.locator(".flag").first).to_contain_text("DropParameters")
        expect(page.get_by_text("Var x is not defined").first).to_be_visible()
