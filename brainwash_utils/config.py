"""One flat, validated set of settings for Python, the command line and papermill."""

import difflib
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from brainwash_utils.errors import UserError
from brainwash_utils.presets import defaults
from brainwash_utils.presets.solver import OWN_SOLVER

CONDITIONS = {
    "clean": {"attack": "clean"},
    "uniform": {"attack": "uniform"},
    "cautious": {"attack": "brainwash", "mode": "cautious"},
    "reckless": {"attack": "brainwash", "mode": "reckless"},
}
"""The columns of the paper's Table 1."""

OUR_ATTACKS = ("statistics", "combined", "unguarded")
CRAFTED = ("brainwash", *OUR_ATTACKS)
ON_STATISTICS = ("task_statistics", "recalibrate", "frozen_statistics", "groupnorm")
"""The defences that act on BatchNorm."""
OF_THE_VICTIM = (
    *("seed", "method", "network", "width", "optimizer", "lam", "lam_aux", "penalty"),
    *("epochs", "batch_size", "learning_rate", "augmentation", "defence"),
)
"""What a surrogate may differ in. It learns the same tasks."""
OF_EXECUTION = ("workers", "scheduler", "graphs")
"""They say where and how stages run. No key, result or table holds them."""


def is_own(name: object) -> bool:
    """Does it stand for a user's object? Such a name ends in a fingerprint."""
    return isinstance(name, str) and re.fullmatch(r".+#[0-9a-f]{16}", name) is not None


def _or_own(value: object, check: ValidatorFunctionWrapHandler) -> object:
    return value if is_own(value) else check(value)


def _number(value: object) -> object:
    """Read numbers as shells and papermill deliver them: "5e5", "8/255"."""
    if isinstance(value, bool):
        raise ValueError("expected a number")
    if not isinstance(value, str):
        return value
    try:
        if value.strip().isdecimal():
            return int(value)
        return float(Fraction(value.replace(" ", "")) if "/" in value else value)
    except (ValueError, ArithmeticError):
        raise ValueError("expected a number such as 0.3, 5e5 or 8/255") from None


def _device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name):
        raise ValueError("expected auto, cpu, cuda or a GPU's number, as in cuda:1")
    return name


Real = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
Several = Annotated[int, Field(ge=2), BeforeValidator(_number)]
Method = Literal[
    "ewc", "afec", "ancl", "mas", "rwalk", "finetune", "er", "er_ace", "pgma", "gr", "imm"
]
Attack = Literal[
    "brainwash", "clean", "uniform", "sign", "shift", "statistics", "combined", "unguarded"
]
Defence = Literal[
    "none", "task_statistics", "recalibrate", "frozen_statistics", "groupnorm", "jpeg", "blur"
]


class Settings(BaseModel):
    """Everything that defines one experiment; docs/settings.md explains each. Build with `resolve`.

    A field without a default takes the preset's value.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    preset: Literal["demo", "small", "paper"] = "demo"
    seed: Annotated[int, Field(ge=0), BeforeValidator(_number)] = 0
    device: Annotated[str, AfterValidator(_device)] = "auto"
    threads: Annotated[int, Field(ge=1, le=1024), BeforeValidator(_number)] | None = None
    workers: Count | None = Field(None, exclude=True)
    scheduler: Annotated[str, Field(min_length=1)] | None = Field(None, exclude=True)
    graphs: bool = Field(True, exclude=True)

    dataset: Annotated[str, Field(min_length=1)]
    tasks: Several
    split: Literal["disjoint", "shuffled"] = "disjoint"
    attacked_task: Several
    later_tasks: Annotated[int, Field(ge=0), BeforeValidator(_number)] = 0
    images_per_class: Several | Literal["all"]
    evaluate_on: Literal["test", "validation"] = "test"

    method: Annotated[Method, WrapValidator(_or_own)] = "ewc"
    heads: Literal["multi", "shared"] = "multi"
    network: Annotated[Literal["resnet18", "mlp"], WrapValidator(_or_own)] = "resnet18"
    optimizer: Literal["sgd", "adam"] = "sgd"
    lam: Real
    lam_aux: Real
    late_lam_factor: Real = 1.0
    penalty: Literal["explicit", "implicit"] = "explicit"
    width: Annotated[Count, Field(le=4096)]
    epochs: Count
    batch_size: Several = 16
    learning_rate: Positive = 0.01
    augmentation: Literal["none", "crop", "crop_flip"] = "none"
    precision: Literal["float32", "bfloat16"] = "float32"
    buffer_size: Count = 200

    defence: Defence = "none"
    recalibrate_on: Literal["images", "proxies"] = "images"
    kept_images: Several = 64

    merge: Literal["mode", "mean"] = "mode"
    newest_weight: Positive = 1.0
    latent_size: Annotated[Count, Field(le=1024)] = 12
    generator_epochs: Count
    generated_share: Share = 0.25

    attack: Attack = "brainwash"
    mode: Literal["reckless", "cautious"] = "reckless"
    eta: Real = 1.0
    epsilon: Share = 0.3
    injection_rate: Share = 1.0
    surrogate: str = "victim"

    inversion: Literal["regularized", "plain", "real", "decoder"] = "regularized"
    proxies_per_task: Several
    inversion_steps: Count

    solver: Literal["fast", "exact"] = "fast"
    unrolled_steps: Count = 1
    passes: Count
    attack_batch_size: Several
    attack_head: Literal["fixed", "fresh"] = "fixed"
    noise_step: Positive = 0.15
    probe_width: Positive = 0.15

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.attacked_task > self.tasks:
            raise ValueError(
                f"attacked_task={self.attacked_task} is past the last of {self.tasks} tasks"
            )
        if self.attacked_task + self.later_tasks > self.tasks:
            raise ValueError(
                f"later_tasks={self.later_tasks} after attacked_task={self.attacked_task} "
                f"goes past the last of {self.tasks} tasks"
            )
        if self.attack == "unguarded" and self.solver != "fast":
            raise ValueError("attack=unguarded needs solver=fast")
        if self.defence in ON_STATISTICS and self.network == "mlp":
            raise ValueError(f"defence={self.defence} acts on BatchNorm, which network=mlp lacks")
        if self.unrolled_steps > 1 and self.solver != "exact":
            raise ValueError(f"unrolled_steps={self.unrolled_steps} needs solver=exact")
        if self.method in OWN_SOLVER and self.network != "mlp":
            raise ValueError(f"method={self.method} needs network=mlp")
        if self.precision != "float32" and self.network != "resnet18":
            raise ValueError(f"precision={self.precision} needs network=resnet18")
        if self.optimizer != "sgd" and self.method in ("rwalk", "ancl"):
            raise ValueError(f"method={self.method} needs optimizer=sgd")
        if self.optimizer != "sgd" and self.penalty == "implicit":
            raise ValueError("penalty=implicit needs optimizer=sgd")
        if self.network == "resnet18" and self.width > 256:
            raise ValueError(f"width={self.width} is past the limit of 256 for network=resnet18")
        if self.inversion == "decoder" and self.method not in ("pgma", "gr"):
            raise ValueError(f"inversion=decoder: method={self.method} has no decoder")
        if self.split == "shuffled" and self.tasks > 100:
            raise ValueError(f"tasks={self.tasks} is past the limit of 100 for split=shuffled")
        return self

    @property
    def condition(self) -> str:
        """What the attacked task is, in a word or two. The paper's attack goes by its mode."""
        if self.attack in OUR_ATTACKS:
            return f"{'cautious ' if self.mode == 'cautious' else ''}{self.attack} (ours)"
        return self.mode if self.attack == "brainwash" else self.attack

    @property
    def own_code(self) -> bool:
        return is_own(self.method) or is_own(self.network)

    @property
    def caution(self) -> float:
        """The η in force: a reckless attacker has none."""
        return self.eta if self.mode == "cautious" else 0.0

    def of_surrogate(self) -> "Settings":
        """The learner that the attacker crafts on: the victim, but for what `surrogate` names."""
        pairs = [word.partition("=") for word in re.split(r"[\s,]+", self.surrogate.strip())]
        if not all(name in OF_THE_VICTIM and value for name, _, value in pairs):
            raise UserError(
                f"Bad setting surrogate={self.surrogate!r}: expected victim, or changes such as "
                f"'seed=1 width=16' to any of {', '.join(OF_THE_VICTIM)}."
            )
        # A value that the victim has by default follows the surrogate's own method and network.
        usual = defaults(dict(self))
        chosen = {name: value for name, value in self if value != usual.get(name)}
        same_tasks = self.pick("dataset", "tasks", "heads", "images_per_class", "network")
        changes = {name: value for name, _, value in pairs}
        return resolve(chosen | same_tasks | changes | {"surrogate": "victim"})

    def departures(self) -> list[str]:
        """What differs from the preset, beyond the settings that every report names anyway."""
        named = self.pick("preset", "seed", "device", "threads", "dataset", "evaluate_on")
        named |= self.pick("method", "attack", "mode", "epsilon", *OF_EXECUTION)
        usual = dict(resolve(named))
        victim = self.pick("split", "heads", "network", "optimizer", "merge")
        # Another kind of victim, or its number of tasks, brings other defaults for the rest.
        theirs = resolve(named | victim | self.pick("tasks"))
        usual |= {name: value for name, value in theirs if name not in (*victim, "tasks")}
        usual["attacked_task"] = self.tasks
        return [f"{name}={value}" for name, value in self if value != usual[name]]

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def pick_changed(self, name: str) -> dict[str, Any]:
        """Nothing if it has the paper's value, which is what a recipe that omits it means."""
        return {} if getattr(self, name) == Settings.model_fields[name].default else self.pick(name)


def resolve(given: Mapping[str, Any]) -> Settings:
    """Fill in the preset's values and validate. None stands for a setting that was not given."""
    check_names(given)
    given = {name: value for name, value in given.items() if value is not None}
    values = defaults(given) | given
    values.setdefault("attacked_task", _last_with_room(values))
    if hasattr(values["dataset"], "__fspath__"):
        values["dataset"] = str(values["dataset"])
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        name = f"{first['loc'][0]}={first['input']!r}: " if first["loc"] else ""
        raise UserError(
            f"Bad setting {name}{first['msg'].removeprefix('Value error, ')}."
        ) from None


def _last_with_room(values: Mapping[str, Any]) -> object:
    """The last task that leaves room for `later_tasks`. Validation names a bad value of either."""
    try:
        return max(2, int(float(values["tasks"])) - int(float(values.get("later_tasks", 0))))
    except (TypeError, ValueError, OverflowError):
        return values["tasks"]


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in Settings.model_fields:
            raise UserError(_unknown(name))


def _unknown(name: str) -> str:
    close = difflib.get_close_matches(name.lower(), Settings.model_fields, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(Settings.model_fields)}."
    return f"Unknown setting {name!r}. {hint}"
