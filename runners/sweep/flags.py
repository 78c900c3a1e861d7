"""A pipeline's flags as the probe gets them, with each file where it lies on that machine."""

from typing import Any

from zoowatch.runners.host.file_sets import FileInFlag
from zoowatch.runners.sweep.references import file_set_of
from zoowatch.zoo.config.pipelines import Pipeline


def flags_for_probe(pipeline: Pipeline) -> list[Any]:
    """Returns the flags of `pipeline`. The files that they name travel with its passes' sources."""
    passes, files = pipeline.passes, pipeline.flag_files
    if not files:
        return list(pipeline.flags)
    sources = file_set_of(passes.id, passes.sources, passes)
    flags: list[Any] = []
    for flag in pipeline.flags:
        if flag in files:
            name, _, _ = flag.partition("=")
            flags.append(FileInFlag(sources, files[flag], name))
        else:
            flags.append(flag)
    return flags
