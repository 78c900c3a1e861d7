"""Histories that a test writes commit by commit."""

from tests.support.nights.commands import CONFIG, Commands
from tests.support.nights.compiler import Repository


def who_did_what(entry):
    """The title of a report's entry, after its subject."""
    subject, _, rest = entry["title"].partition(": ")
    assert subject == entry["subject"]
    return rest


class Nights:
    """The zoo has `relu` and `abs`. PR numbers count the commits, from 1."""

    def __init__(self, folder):
        self.folder, self.repository = folder, Repository()
        self.commands, self.tips = Commands(folder, self.repository), self.repository.branches
        self.run = self.commands.run
        (folder / "zoo").mkdir()
        self.write("zoowatch.toml", CONFIG)
        self.write("zoo/relu.onnx", "Relu")
        self.write("zoo/abs.onnx", "Abs")
        self.start = self.tips["main"] = self.tips["side"] = self.repository.add([])
        self.repository.clone()

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def commit(self, *breaks, mends=(), on="main", merging=(), pr=None):
        """Faults are written "Relu import", or "Relu/c import" for one target or pipeline."""
        faults = self.repository.commits[self.tips[on]].faults
        adds = [(len(self.repository.commits), *each.split(" ", 1)) for each in breaks]
        removes = [fault for fault in faults if " ".join(fault[1:]) in mends]
        parents = [self.tips[on], *(self.tips[each] for each in merging)]
        self.tips[on] = self.repository.add(parents, adds, removes, pr)
        return self.tips[on]

    def pick(self, *commits, on="main", pr=None):
        """Make one commit of the faults that `commits` add, as a rebase or a squash does."""
        adds = [fault for name in commits for fault in self.repository.commits[name].adds]
        self.tips[on] = self.repository.add([self.tips[on]], adds, pr=pr)
        return self.tips[on]

    def round(self, status, depth=None):
        self.repository.clone(depth)
        found, report = self.run("watch", "--once")
        assert found == status, report
        return report

    def told(self, status, **options):
        report = self.round(status, **options)
        return sorted(map(who_did_what, report["regressions"] + report["fixes"]))

    def sweep(self, *commits, models=(), status=0):
        builds = [f"--build=acme@git:{each}" for each in commits]
        assert self.run("run", *models, *builds)[0] == status

    def diff(self, old, new, status, *flags):
        found, document = self.run("diff", f"acme@git:{old}", f"acme@git:{new}", *flags)
        assert found == status, document
        return document

    @property
    def calls(self):
        return [event["event"] for event in self.commands.received]
