import sys

import pytest
import torch
from hypothesis import HealthCheck, settings

import brainwash_utils as bw
from brainwash_utils import cli
from brainwash_utils.stages.base import Stage
from tests.helpers import TINY

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def empty_store(tmp_path, monkeypatch):
    """Each test starts from an empty store. Call the fixture to get another."""
    folders = (tmp_path / f"store{number}" for number in range(1000))

    def switch():
        folder = next(folders)
        monkeypatch.setenv("BRAINWASH_RUNS", str(folder))
        return folder

    switch()
    return switch


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("BRAINWASH_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """What an attacker has: a network that knows two tasks, proxies for them, and the next task."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BRAINWASH_RUNS", str(tmp_path_factory.mktemp("scene")))
        sizes = {"images_per_class": 48, "epochs": 3, "proxies_per_task": 16, "inversion_steps": 30}
        plan = bw.plan(**TINY | sizes | {"tasks": 5, "attacked_task": 3, "width": 8})
        return plan.victim_network(), plan.proxies(), plan.tasks[2].train.on("cpu")


@pytest.fixture
def rng():
    return torch.Generator().manual_seed(0)


@pytest.fixture
def computed(monkeypatch):
    """The labels of the stages that get run."""
    labels, run = [], Stage.run
    monkeypatch.setattr(Stage, "run", lambda s, report: (labels.append(s.label), run(s, report)))
    return labels


@pytest.fixture
def brainwash(monkeypatch, capsys):
    """The command, in this process. Gives its exit status or error message, and its output."""

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["brainwash", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, capsys.readouterr().out

    return call
