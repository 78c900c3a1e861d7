"""Runs jobs on real probes as a worker does, without the seconds that Ray takes to start."""

import sys
from contextlib import ExitStack
from functools import cache

from tests.support import models
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.examine import launch_of
from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.supervisor import Launch, Probe
from zoowatch.runners.sweep.job_requests import job_request
from zoowatch.runners.sweep.plan import JobSelection, jobs_on
from zoowatch.runners.sweep.references import case_request, options_for
from zoowatch.zoo.config import Config, ModelSettings
from zoowatch.zoo.config.pipelines import Pipeline
from zoowatch.zoo.models.model import Source, identify
from zoowatch.zoo.records.specs import parse_spec
from zoowatch_probe.protocol import Finished, Variation


class DirectJobs(ExitStack):
    def __init__(self, folder, config=None, warm_up=False):
        super().__init__()
        self.folder, self.config = folder, config or Config()
        self._warm_up = warm_up
        self.resolve = cache(self._resolve)
        self._probe = cache(lambda *of: self.enter_context(Probe(self._launch(*of))))
        self._reference = cache(lambda *of: self.enter_context(Probe(_reference(*of))))

    def model(self, build, data_sets=(), **settings):
        """An ONNX model with its case. `build` takes a Graph and returns its outputs."""
        path = models.save(self.folder / f"{build.__name__}.onnx", build)
        return self.prepared(Source(path.stem, path, list(data_sets), ModelSettings(**settings)))

    def prepared(self, source, python=sys.executable):
        model = identify(source)
        self._reference(model.format, python).answer(case_request(model)[0], Finished)
        return model

    def job(self, model, spec, target=None, **pipeline):
        targets = [target] if target else []
        pipelines = [Pipeline("own", **pipeline)]
        wanted = JobSelection(targets=targets)
        return jobs_on(self.resolve(spec), [model], pipelines, wanted, self.config)[0]

    def run(self, model, spec, target=None, **pipeline):
        job = self.job(model, spec, target, **pipeline)
        return self.attempt(job_request(job, self.resolve(spec), Variation()), spec)

    def attempt(self, request, spec):
        probe = self._probe(spec, request.gpu_tools)
        transcript = probe.ask(request.for_probe, request.timeout, request.memory)
        rules = self.resolve(spec).pass_rules
        return attempt_from(request.key, transcript, request.timeout, request.memory, rules)

    def _resolve(self, spec):
        resolved = Catalog(self.config, print).resolve(parse_spec(spec))
        assert resolved.info, resolved.build.problem
        return resolved

    def _launch(self, spec, gpu_tools=()):
        resolved = self.resolve(spec)
        launch = launch_of(resolved.compiler, resolved.source.realize(), self._warm_up)
        return with_extras(launch, gpu_tools)[0]


def _reference(model_format, python):
    return Launch(python, options_for(model_format))
