"""The files that suites copy as the source of their builder models."""

import hashlib
from pathlib import Path

from zoowatch.zoo.suites import model_sources

DIGESTS = {
    "keras_builder.py": "acced00105e6fc50",
    "prelude_program.py": "2c8b4143f9a6df37",
    "qnn_networks.py": "a779c89c1ce85aeb",
    "twin_networks.py": "3632c60beed42585",
    "twin_torch.py": "a33d6ca5af1dc821",
}


def test_no_copied_source_has_changed():
    """A builder model is known by the bytes of its source, comments and formatting included.

    An edit gives it a new id, and every user's store then loses that model's history. Change a
    digest here only if that is what you want.
    """
    digests = {}
    for file in Path(model_sources.__file__).parent.glob("*.py"):
        if file.name != "__init__.py":
            digests[file.name] = hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    assert digests == DIGESTS
