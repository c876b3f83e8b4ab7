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


class Settings(BaseModel):
    """Everything that defines one experiment; docs/settings.md explains each. Build with `resolve`.

    A field without a default takes the preset's value.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    preset: Literal["demo", "small", "paper"] = "demo"
    seed: Annotated[int, Field(ge=0), BeforeValidator(_number)] = 0
    device: Annotated[str, AfterValidator(_device)] = "auto"
    threads: Annotated[int, Field(ge=1, le=1024), BeforeValidator(_number)] | None = None

    dataset: Annotated[str, Field(min_length=1)]
    tasks: Several
    split: Literal["disjoint", "shuffled"] = "disjoint"
    attacked_task: Several
    images_per_class: Several | Literal["all"]
    evaluate_on: Literal["test", "validation"] = "test"

    method: Literal["ewc", "afec", "ancl", "mas", "rwalk", "finetune", "pgma", "gr", "imm"] = "ewc"
    heads: Literal["multi", "shared"] = "multi"
    network: Literal["resnet18", "mlp"] = "resnet18"
    optimizer: Literal["sgd", "adam"] = "sgd"
    lam: Real
    lam_aux: Real
    penalty: Literal["explicit", "implicit"] = "explicit"
    width: Annotated[Count, Field(le=4096)]
    epochs: Count
    batch_size: Several = 16
    learning_rate: Positive = 0.01

    merge: Literal["mode", "mean"] = "mode"
    newest_weight: Positive = 1.0
    latent_size: Annotated[Count, Field(le=1024)] = 12
    generator_epochs: Count
    generated_share: Share = 0.25

    attack: Literal["brainwash", "clean", "uniform"] = "brainwash"
    mode: Literal["reckless", "cautious"] = "reckless"
    eta: Real = 1.0
    epsilon: Share = 0.3
    injection_rate: Share = 1.0

    inversion: Literal["regularized", "plain", "real", "decoder"] = "regularized"
    proxies_per_task: Several
    inversion_steps: Count

    solver: Literal["fast", "exact"] = "fast"
    unrolled_steps: Count = 1
    passes: Count
    attack_batch_size: Several
    attack_head: Literal["fixed", "fresh"] = "fixed"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.attacked_task > self.tasks:
            raise ValueError(
                f"attacked_task={self.attacked_task} is past the last of {self.tasks} tasks"
            )
        if self.unrolled_steps > 1 and self.solver != "exact":
            raise ValueError(f"unrolled_steps={self.unrolled_steps} needs solver=exact")
        if self.method in OWN_SOLVER and self.network != "mlp":
            raise ValueError(f"method={self.method} needs network=mlp")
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
        return self.mode if self.attack == "brainwash" else self.attack

    @property
    def caution(self) -> float:
        """The η in force: a reckless attacker has none."""
        return self.eta if self.mode == "cautious" else 0.0

    def departures(self) -> list[str]:
        """What differs from the preset, beyond the settings that every report names anyway."""
        named = self.pick("preset", "seed", "device", "threads", "dataset", "evaluate_on")
        named |= self.pick("method", "attack", "mode", "epsilon")
        usual = dict(resolve(named)) | {"attacked_task": self.tasks}
        victim = self.pick("split", "heads", "network", "optimizer", "merge")
        # Another kind of victim, or its number of tasks, brings other defaults for the rest.
        theirs = resolve(named | victim | self.pick("tasks"))
        usual |= {name: value for name, value in theirs if name not in (*victim, "tasks")}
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
    values.setdefault("attacked_task", values["tasks"])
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


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in Settings.model_fields:
            raise UserError(_unknown(name))


def _unknown(name: str) -> str:
    close = difflib.get_close_matches(name.lower(), Settings.model_fields, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(Settings.model_fields)}."
    return f"Unknown setting {name!r}. {hint}"
