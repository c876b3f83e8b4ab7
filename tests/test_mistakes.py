"""The same mistakes through every way in. Each must fail at once, and name its cause."""

import pytest

import brainwash_utils as bw
from brainwash_utils.store import Store
from tests.helpers import ROOT, command

MISTAKES = pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("epsilom", "0.3", "Unknown setting 'epsilom'"),
        ("epsilon", "-0.1", "greater than or equal to 0"),
        ("tasks", "6", "tasks=6 is more than the data's 10 classes allow"),
        ("dataset", "no/such/folder", "there is no data folder"),
        ("device", "cuda:99", "CUDA GPU"),
    ],
)


@MISTAKES
def test_from_python(name, value, cause):
    with pytest.raises(bw.UserError, match=cause):
        bw.run(**{name: value})
    assert not Store().entries("learn")


@pytest.mark.slow
@MISTAKES
def test_from_the_command_line(name, value, cause):
    done = command("brainwash", "run", f"{name}={value}", "--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
@MISTAKES
def test_from_papermill(name, value, cause, tmp_path):
    notebook = ROOT / "notebooks" / "04_poisoning.ipynb"
    done = command("papermill", notebook, tmp_path / "out.ipynb", "-p", name, value)
    assert done.returncode != 0
    assert cause in done.stderr.strip().splitlines()[-1]
    assert not Store().entries("learn")


def test_cuda_without_a_gpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(bw.UserError, match="device=cuda, but PyTorch finds no CUDA GPU"):
        bw.run(device="cuda")


def test_too_many_tasks_are_refused_before_a_download():
    with pytest.raises(bw.UserError, match="the most is 50"):
        bw.run(preset="small", tasks=51)
