from tests.support.project import wait_until
from zoowatch.runners.host.processes import run_tied


def test_a_child_in_a_process_group_of_its_own_ends_with_its_command(project):
    script = "timeout 20 sh -c 'touch began; sleep 20' & until [ -e began ]; do sleep 0.01; done"
    assert run_tied(["sh", "-c", script], cwd=project.folder).code == 0
    wait_until(lambda: not project.processes(), 10)
