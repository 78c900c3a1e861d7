"""A pipeline's flags as the probe gets them, with each file where it lies on that machine."""

from typing import Any

from zoowatch.runners.host.file_sets import FileInFlag
from zoowatch.runners.sweep.references import file_set_of
from zoowatch.zoo.config.pipelines import Pipeline


def flags_for_probe(pipeline: Pipeline) -> list[Any]:
    """The files are among the sources of its passes, and travel with those."""
    passes, files = pipeline.passes, pipeline.flag_files
    if not files:
        return list(pipeline.flags)
    sources = file_set_of(passes.id, passes.sources, passes)
    return [
        FileInFlag(sources, files[flag], flag.partition("=")[0]) if flag in files else flag
        for flag in pipeline.flags
    ]
