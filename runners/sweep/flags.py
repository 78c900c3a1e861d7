"""A pipeline's flags as the probe gets them, with each file where it lies on that machine."""

from typing import Any

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.host.file_sets import FileInFlag
from zoowatch.runners.sweep.code_files import own_file
from zoowatch.runners.sweep.references import file_set_of
from zoowatch.zoo.config.pipelines import Pipeline


def flags_for_probe(pipeline: Pipeline, build: UsableBuild) -> list[Any]:
    """Returns the flags of `pipeline`. The files that they name travel with its passes' sources."""
    passes = pipeline.passes
    flags: list[Any] = []
    for flag in pipeline.flags:
        name, _, _ = flag.partition("=")
        if flag in pipeline.flags_in_checkout:
            flags.append(own_file(build, pipeline.flags_in_checkout[flag], prefix=f"{name}="))
        elif flag in pipeline.flag_files:
            sources = file_set_of(passes.id, passes.sources, passes)
            flags.append(FileInFlag(sources, pipeline.flag_files[flag], name))
        else:
            flags.append(flag)
    return flags
