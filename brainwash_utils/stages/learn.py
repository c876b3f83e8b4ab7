"""The victim's stage: the previous learner and one task in, the next learner out."""

from abc import abstractmethod

from brainwash_utils import models
from brainwash_utils.config import Settings
from brainwash_utils.data.images import Examples
from brainwash_utils.data.tasks import Task
from brainwash_utils.learners import METHODS, Learner, Schedule
from brainwash_utils.learners.generative import Generative
from brainwash_utils.learners.regulariser import Regulariser
from brainwash_utils.stages.base import Stage
from brainwash_utils.steps import Loop, Tensors, generator
from brainwash_utils.store import Info, Store


class Tampering(Stage):
    """A stage that changes a task's training data."""

    @abstractmethod
    def examples(self) -> Examples: ...


class Learn(Stage):
    kind = "learn"
    version = 1

    def __init__(
        self,
        settings: Settings,
        store: Store,
        task: Task,
        previous: "Learn | None" = None,
        poison: Tampering | None = None,
    ) -> None:
        self.task, self.previous, self.poison = task, previous, poison
        self.seen: list[Task] = [*previous.seen, task] if previous else [task]
        self.method = METHODS[settings.method]
        self.schedule = settings.pick("epochs", "batch_size", "learning_rate")
        self.schedule |= settings.pick_changed("optimizer")
        if previous and issubclass(self.method, Regulariser):
            self.schedule |= settings.pick_changed("penalty")
        self.label = f"learn {'poisoned ' if poison else ''}task {len(self.seen)}"
        self.inputs = [stage for stage in (previous, poison) if stage]
        self.batch_size = settings.batch_size
        epochs = settings.epochs * (self.method.cost if previous else 1)
        if issubclass(self.method, Generative):
            epochs += settings.generator_epochs * (5 if previous else 2.5)
        tested = sum(len(each.test.labels) for each in self.seen)
        self.work = len(task.train.labels) * (epochs + 1) + tested / 4
        super().__init__(
            settings,
            store,
            **settings.pick("method", "width", *(self.method.settings if previous else ())),
            **settings.pick(*self.method.first_settings) | settings.pick_changed("network"),
            **{"shared_classes": task.shared_classes} if task.shared_classes else {},
            **self.schedule,
            previous=previous and previous.key,
            poison=poison and poison.key,
            **task.fingerprints,
        )

    def compute(self, loop: Loop) -> tuple[Tensors, Info]:
        learner = self._learner(self.previous)
        examples = (self.poison.examples() if self.poison else self.task.train).on(self.device)
        learner.learn(
            examples, self.task.labels, Schedule(**self.schedule), self.settings.seed, loop
        )
        row = learner.accuracies([task.test for task in self.seen])
        return learner.state_dict(), {"accuracies": row}

    def learner(self) -> Learner:
        """The learner as this stage left it."""
        return self._learner(self)

    def _learner(self, after: "Learn | None") -> Learner:
        settings, task, rng = self.settings, self.task, generator(self.settings.seed, "backbone")
        network = models.build(
            settings.network, task.shape, settings.width, rng, task.shared_classes
        )
        own = settings.pick(*self.method.settings, *self.method.first_settings)
        learner = self.method(network.to(self.device), **own)
        if after:
            learner.load_state_dict(after.tensors, [each.labels for each in after.seen])
        return learner
