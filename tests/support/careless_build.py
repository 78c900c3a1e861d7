"""A repository of the made-up compiler with a careless Makefile, and its native builds."""

import itertools

from tests.support.history import TINY, Repo
from tests.support.project import system_program
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.zoo.config import load_config

# It takes every source that there is, links whatever lies in out/, and forgets the header.
MAKEFILE = """
out/lib: $(patsubst src/%.c,out/%.o,$(wildcard src/*.c))
\tcat out/*.o > $@
\tif [ -f extra/hook.py ]; then cat extra/hook.py >> $@; fi
\tfor name in one two; do if [ -f plugins/$$name.py ]; then echo $$name >> $@; fi; done
\tif [ -d optional ]; then echo optional >> $@; fi
out/%.o: src/%.c
\tmkdir -p out
\t{ cat $<; cat first/common.h 2>/dev/null || cat include/common.h; } > $@
.PHONY: out/lib
"""
FILES = {
    "Makefile": MAKEFILE,
    "src/a.c": "a\n",
    "src/b.c": "b\n",
    "src/unused.txt": "0",
    "include/common.h": "h\n",
    "plugins/zero.py": "",
    "python/pkg/__init__.py": "",
    "python/pkg/edited.py": "0",
    "docs/guide.md": "Guide",
}


class Acme:
    def __init__(self, project, settings=None, files=FILES):
        self.project, self.repo = project, Repo(project.folder / "acme")
        self._numbers = itertools.count()
        self.first = self.commit(files)
        settings = f"build = ['{system_program('make')} -s']" if settings is None else settings
        config = f"[compilers.acme]\n{TINY.keys}repo = 'acme'\n{settings}\n"
        config += "env.PYTHONPATH = '{checkout}/python'" if "build" in settings else ""
        config = load_config(project.write("zoowatch.toml", config))
        self.commits = Catalog(config, print).commits("acme")

    def commit(self, files):
        """None removes a file."""
        for path in (path for path, text in files.items() if text is None):
            self.repo.git("rm", "-q", "--ignore-unmatch", path)
        kept = {path: text for path, text in files.items() if text is not None}
        number = next(self._numbers)
        return self.repo.commit(str(number), kept | {"docs/guide.md": str(number)})

    def built(self, commit):
        """The folder of its outputs."""
        source = self.commits.resolve(commit).source
        source.build()
        return source.outputs.root
