"""Has the nodes make what a model's jobs need first: its case, and perhaps a conversion."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.demands import Demand
from zoowatch.runners.cluster.stream import Done, Task, TaskStream
from zoowatch.runners.host.file_sets import EDITED
from zoowatch.runners.sweep.conversions import Conversion
from zoowatch.runners.sweep.job_requests import Failures, facts_of, route
from zoowatch.runners.sweep.references import case_file, reference_call
from zoowatch.runners.sweep.reporter import Reporter
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.support.errors import Untestable
from zoowatch_probe.formats.cases import is_whole

_SMALL, _TOGETHER = 1 << 17, 50  # bytes, and models


class Preparer(ExitStack):
    """For one use of the stream. What went wrong is added to `failures`, and not tried again."""

    def __init__(self, tasks: TaskStream, failures: Failures, reporter: Reporter | None) -> None:
        super().__init__()
        self._tasks, self._failures, self._reporter = tasks, failures, reporter
        self._waiting: dict[object, list[Callable[[], None]]] = defaultdict(list)
        self._shown = 0  # models that the progress bar still waits for

    def submit(
        self, models: Iterable[Model], on: UsableBuild, then: Callable[[Model], None]
    ) -> None:
        """`then` gets each model as soon as its inputs for that build exist, or cannot."""
        unready, unasked = [], []
        for model in models:
            to = route(model, on)
            if not to or model.problem or model.test is not None or model.id in self._failures:
                then(model)
            elif model.id in self._waiting:
                unready.append((model, to, True))
            elif not is_whole(case_file(model)):
                unready.append((model, to, True))
                unasked.append(model)
            elif self._lacks_conversion(model, to):
                unready.append((model, to, False))
            else:
                then(model)
        ready = self._counting(then, unready)
        for model, to, lacks_case in unready:
            convert = partial(self._convert, model, to, partial(ready, model))
            if lacks_case:
                self._waiting[model.id].append(convert)
            else:
                convert()
        self._ask_references(unasked)

    def _counting(
        self, then: Callable[[Model], None], unready: list[tuple[Model, str, bool]]
    ) -> Callable[[Model], None]:
        """Progress bars end in the order opposite to their start, so there is one at a time."""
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
        plain = (m for m in models if not (m.requires or m.settings.resources))
        small = [m for m in plain if m.format == "onnx" and m.size < _SMALL]
        small = small if len(small) > _TOGETHER else []
        rest = {model.id: model for model in models}
        for model in small:
            del rest[model.id]
        # Those that one probe can read go together.
        for model in sorted(rest.values(), key=lambda m: (m.format, m.requires), reverse=True):
            self._ask([model])
        for start in range(0, len(small), _TOGETHER):
            self._ask(small[start : start + _TOGETHER])

    def _ask(self, models: list[Model]) -> None:
        call = partial(reference_call, models, self._tasks.is_remote)
        self._tasks.submit(Task(call, partial(self._referenced, models), _demand(models[0])))

    def _referenced(self, models: list[Model], done: Done) -> None:
        for model in models:
            if not model.is_current():
                case_file(model).unlink(missing_ok=True)
                self._failures[model.id] = Untestable(EDITED)
            elif done.error and not done.node:  # No node took it.
                self._failures[model.id] = done.error
            elif len(models) > 1 and not is_whole(case_file(model)):
                self._ask([model])
                continue
            elif done.error and len(models) == 1:
                self._failures[model.id] = _with_remedy(done.error, model)
            self._wake(model.id)

    def _lacks_conversion(self, model: Model, to: str) -> bool:
        return not (
            to == model.format
            or {model.id, (model.id, to)} & self._failures.keys()
            or Conversion(model, to).is_done
            or facts_of(model)["invalid"]
            or facts_of(model).get("mistake")
        )

    def _convert(self, model: Model, to: str, then: Callable[[], None]) -> None:
        def converted(done: Done) -> None:
            if done.error:
                self._failures[key] = done.error
            self._wake(key)

        if (key := (model.id, to)) not in self._waiting:
            if not self._lacks_conversion(model, to):
                return then()
            call = partial(Conversion(model, to).call, self._tasks.is_remote)
            self._tasks.submit(Task(call, converted, _demand(model)))
        self._waiting[key].append(then)
        return None

    def _wake(self, key: object) -> None:
        for then in self._waiting.pop(key):
            then()


def _demand(model: Model) -> Demand:
    """References need no device, but a large model needs its memory there too."""
    memory = model.settings.resources.get("memory")
    return Demand.of({"CPU": 1, "memory": memory}) if memory else Demand()


def _with_remedy(error: Untestable, model: Model) -> Untestable:
    remedy = (
        "If it lacks a package, add that to the model's `requires`."
        if model.function
        else "To do without it, give the model `inputs` and `outputs`, or `run = false`."
    )
    message = f"The reference failed on this model: {error.message.rstrip('.')}. {remedy}"
    return Untestable(message, error.log)
