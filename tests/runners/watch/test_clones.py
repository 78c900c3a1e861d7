"""What a round and a gate ask of real git."""

from tests.support.history import Repo
from zoowatch.runners.builds.git.repository import Repository


def test_a_shallow_clone_says_which_ranges_it_has_whole(project):
    repo = Repo(project.folder / "acme")
    commits = [repo.python(str(number)) for number in range(4)]
    repo.git("branch", "old", commits[0])
    clone = project.folder / "clone"
    repo.git("clone", "-q", "--depth=2", "--no-single-branch", repo.folder.as_uri(), str(clone))
    shallow = Repository(str(clone))
    assert [bool(shallow.find(each)) for each in commits] == [True, False, True, True]
    assert shallow.is_cut_between(commits[0], commits[3])
    assert not shallow.is_cut_between(commits[2], commits[3])
    assert not Repository(str(repo.folder)).is_cut_between(commits[0], commits[3])
