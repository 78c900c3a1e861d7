"""Has the nodes make what a model's jobs need first: its case, and perhaps a conversion."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.demands import Demand
from zoowatch.runners.cluster.stream import Done, Task, TaskStream
from zoowatch.runners.host.file_sets import EDITED
from zoowatch.runners.sweep.conversions import Conversion
from zoowatch.runners.sweep.job_requests import Failures, facts_of, route
from zoowatch.runners.sweep.references import case_file, reference_call
from zoowatch.runners.sweep.reporter import Reporter
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.models.pretrained import has_own_code
from zoowatch.zoo.support.errors import Untestable
from zoowatch_probe.formats.cases import is_whole

_SMALL = 1 << 17  # bytes
_TOGETHER = 50  # small models that share one task
# The formats in which a small file is a small model, and leaves nothing behind for the next one.
_PLAIN_GRAPHS = ("onnx", "tflite", "mlir", "torch")


class _Unready(NamedTuple):
    model: Model
    to: str  # the format in which the build gets it
    lacks_case: bool  # If not, it lacks only its conversion.


class Preparer(ExitStack):
    """Prepares models for one use of the stream. What fails goes into `failures`, for good."""

    def __init__(self, tasks: TaskStream, failures: Failures, reporter: Reporter | None) -> None:
        super().__init__()
        self._tasks = tasks
        self._failures = failures
        self._reporter = reporter
        # What to call once a case or a conversion is there. The keys are as in `Failures`.
        self._waiting: dict[object, list[Callable[[], None]]] = defaultdict(list)
        self._shown = 0  # models that the progress bar still waits for

    def submit(
        self, models: Iterable[Model], on: UsableBuild, then: Callable[[Model], None]
    ) -> None:
        """Calls `then` with each of `models` once its inputs for `on` exist, or cannot be made."""
        unready, unasked = [], []
        for model in models:
            to = route(model, on)
            if not to or model.problem or model.test is not None or model.case_id in self._failures:
                then(model)
            elif model.case_id in self._waiting:
                unready.append(_Unready(model, to, lacks_case=True))
            elif not is_whole(case_file(model)):
                unready.append(_Unready(model, to, lacks_case=True))
                unasked.append(model)
            elif self._lacks_conversion(model, to):
                unready.append(_Unready(model, to, lacks_case=False))
            else:
                then(model)
        on_ready = self._counting(then, unready)
        for model, to, lacks_case in unready:
            convert = partial(self._convert, model, to, then=partial(on_ready, model))
            if lacks_case:
                self._waiting[model.case_id].append(convert)
            else:
                convert()
        self._ask_references(unasked)

    def _counting(
        self, then: Callable[[Model], None], unready: list[_Unready]
    ) -> Callable[[Model], None]:
        """Returns `then`, made to advance a progress bar for `unready` unless one is showing.

        Progress bars end in the order opposite to their start, so there is one at a time.
        """
        if not (self._reporter and unready) or self._shown:
            return then
        converts = any(to != model.format for model, to, _ in unready)
        title = "References and conversions" if converts else "References"
        self._shown = len(unready)
        advance = self.enter_context(self._reporter.progress(title, self._shown))

        def counted(model: Model) -> None:
            advance()
            self._shown -= 1
            if not self._shown:
                self.close()
            then(model)

        return counted

    def _ask_references(self, models: list[Model]) -> None:
        """Submits tasks that write the cases of `models`. Many small ones go in batches."""
        # Models that one probe can read go together.
        probe_of = attrgetter("format", "reference_requires")
        for _, group in groupby(sorted(models, key=probe_of, reverse=True), probe_of):
            small = []
            for model in {model.case_id: model for model in group}.values():
                if _may_share_a_task(model):
                    small.append(model)
                else:
                    self._ask([model])
            size = _TOGETHER if len(small) > _TOGETHER else 1
            for start in range(0, len(small), size):
                self._ask(small[start : start + size])

    def _ask(self, models: list[Model]) -> None:
        call = partial(reference_call, models, self._tasks.is_remote)
        self._tasks.submit(Task(call, partial(self._referenced, models), _demand(models[0])))

    def _referenced(self, models: list[Model], done: Done) -> None:
        """Notes how the task for the cases of `models` ended. One that it missed is tried alone."""
        for model in models:
            if not model.is_current():
                case_file(model).unlink(missing_ok=True)
                self._failures[model.case_id] = Untestable(EDITED)
            elif done.error and not done.node:  # No node took it.
                self._failures[model.case_id] = done.error
            elif len(models) > 1 and not is_whole(case_file(model)):
                self._ask([model])
                continue
            elif done.error and len(models) == 1:
                self._failures[model.case_id] = _with_remedy(done.error, model)
            self._wake(model.case_id)

    def _lacks_conversion(self, model: Model, to: str) -> bool:
        """Decides whether `model` is still to be converted `to` that format, and can be."""
        if (
            to == model.format
            or model.case_id in self._failures
            or (model.case_id, to) in self._failures
        ):
            return False
        if Conversion(model, to).is_done:
            return False
        facts = facts_of(model)
        if model.format == "pretrained" and facts["unfed"]:
            return False
        return not facts["invalid"] and not facts.get("mistake")

    def _convert(self, model: Model, to: str, then: Callable[[], None]) -> None:
        """Calls `then` once `model` has been converted `to` that format, if it needs to be."""
        key = (model.case_id, to)

        def on_done(done: Done) -> None:
            if done.error:
                self._failures[key] = done.error
            self._wake(key)

        if key not in self._waiting:
            if not self._lacks_conversion(model, to):
                then()
                return
            call = partial(Conversion(model, to).call, self._tasks.is_remote)
            self._tasks.submit(Task(call, on_done, _demand(model)))
        self._waiting[key].append(then)

    def _wake(self, key: object) -> None:
        for then in self._waiting.pop(key):
            then()


def _may_share_a_task(model: Model) -> bool:
    if model.settings.requires or model.settings.resources:
        return False
    return model.format in _PLAIN_GRAPHS and model.size < _SMALL


def _demand(model: Model) -> Demand:
    """Returns what preparing `model` needs: no device, but all the memory that its jobs ask for."""
    if memory := model.settings.resources.get("memory"):
        return Demand.of({"CPU": 1, "memory": memory})
    return Demand()


def _with_remedy(error: Untestable, model: Model) -> Untestable:
    if model.function:
        remedy = "If it lacks a package, add that to the model's `requires`."
    elif model.format == "pretrained" and has_own_code(model.path) and not model.settings.trust:
        remedy = "To run its own code, declare it in the config with `trust = true`."
    elif model.format == "pretrained":
        remedy = "Its files must be whole and fit its config, and `requires` name what it imports."
    else:
        remedy = "To do without it, give the model `inputs` and `outputs`, or `run = false`."
    message = f"The reference failed on this model: {error.message.rstrip('.')}. {remedy}"
    return Untestable(message, error.log)
