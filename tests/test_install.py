"""The ways in for someone who has no checkout, or little memory."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest

from brainwash_utils import assets, machine
from brainwash_utils.store import Store
from tests.helpers import ROOT, TINY, pairs
from tests.test_address import NOTEBOOK, copy, read, write
from tests.test_notebooks import printed
from tools.address import CELL

JUPYTER = ["IPython", "ipykernel", "jupytext", "nbclient", "nbformat", "papermill"]


def test_the_setup_cell_does_nothing_where_the_package_is_present(monkeypatch, capfd):
    monkeypatch.setattr("subprocess.run", pytest.fail)
    before = dict(os.environ)
    runpy.run_path(CELL)
    assert (dict(os.environ), *capfd.readouterr()) == (before, "", "")


def test_without_an_address_the_setup_cell_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "brainwash_utils", None)
    with pytest.raises(RuntimeError, match="no public address yet"):
        runpy.run_path(CELL)


def test_the_setup_cell_pins_torch_and_numpy_and_shows_why_pip_gave_up(monkeypatch):
    def pip(words, **_):
        return SimpleNamespace(returncode=1, stderr=f"No way to {' '.join(words[3:])}")

    monkeypatch.setitem(sys.modules, "brainwash_utils", None)
    monkeypatch.setattr("subprocess.run", pip)
    with pytest.raises(RuntimeError) as failure:
        exec(read(CELL).replace('address = ""', 'address = "file:///a"'), {})
    kept = " ".join(f"{name}=={version(name)}" for name in ("numpy", "torch", "torchvision"))
    assert str(failure.value).endswith(f"No way to install git+file:///a {kept}")


def test_the_setup_cell_puts_the_store_on_the_drive_that_it_mounts(monkeypatch):
    mounted = []
    monkeypatch.setitem(sys.modules, "google.colab.drive", SimpleNamespace(mount=mounted.append))
    exec(read(CELL).replace("store_on_drive = False", "store_on_drive = True"), {})
    assert os.environ["BRAINWASH_RUNS"].startswith(f"{mounted[0]}/MyDrive/")


@pytest.fixture
def stranger(tmp_path):
    """Runs a new Python, in an empty folder. It sees our dependencies, but not the package."""
    home, folder = tmp_path / "python", tmp_path / "empty"
    folder.mkdir()
    venv.create(home)
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    libraries = [path for path in sys.path if not Path(path, "brainwash_utils/cli").exists()]
    Path(paths["purelib"], "libraries.pth").write_text("\n".join(libraries))
    # pip reads "0" as: build with the hatchling that is installed. So it needs no network.
    offline = {"PYTHONPATH": "", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}

    def run(program, *words, **more):
        command, settings = [Path(paths["scripts"], program), *words], os.environ | offline | more
        return subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)

    return SimpleNamespace(run=run, folder=folder, packages=Path(paths["purelib"]))


@pytest.mark.slow
def test_a_notebook_alone_installs_a_wheel_that_needs_no_checkout(tmp_path, stranger):
    origin = copy(tmp_path / "our repository", "LICENSE", ".gitignore", "figures/results")
    shutil.copytree(ROOT / "brainwash_utils", origin / "brainwash_utils")
    write(origin, origin.as_uri())
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email="]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    shutil.copy(origin / f"{NOTEBOOK}.ipynb", stranger.folder / "alone.ipynb")

    done = stranger.run("python", "-m", "papermill", "alone.ipynb", "out.ipynb")
    assert done.returncode == 0, done.stderr
    assert "Holds: no class belongs to two tasks" in printed(stranger.folder / "out.ipynb")
    (installed,) = stranger.packages.glob("*.dist-info")
    assert installed.name.startswith("brainwash_utils")
    results = stranger.packages / "brainwash_utils" / "bundled" / "figures" / "results"
    ours = assets.RESULTS.glob("[!.]*")  # recording a row leaves a hidden lock, which git ignores
    assert {p.name for p in results.iterdir()} == {p.name for p in ours}
    origin.rename(tmp_path / "gone")

    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.modules |= dict.fromkeys({JUPYTER})"
    )
    without_jupyter = {"PYTHONPATH": str(tmp_path)}
    done = stranger.run("brainwash", "run", "--json", *pairs(TINY), **without_jupyter)
    assert done.returncode == 0, done.stderr
    assert len(json.loads(done.stdout)["accuracy_matrix"]) == TINY["tasks"]
    assert Store().entries("poison")
    refused = stranger.run("brainwash", "reproduce", "01", **without_jupyter)
    assert "needs the notebooks extra" in refused.stderr

    done = stranger.run("brainwash", "reproduce", "01", *pairs(TINY))
    assert done.returncode == 0, done.stderr
    assert (stranger.folder / "output" / "notebooks" / "figures" / "task_splits.png").is_file()


@pytest.mark.parametrize(
    ("name", "limit", "counts", "free"),
    [
        ("memory.max", "2000\n", "anon 700\nfile 1200\n", 1300),
        ("memory/memory.limit_in_bytes", "2000\n", "rss 1\ntotal_rss 700\n", 1300),
        ("memory.max", "max\n", "anon 700\n", 9000),
        ("memory/memory.limit_in_bytes", "9223372036854771712\n", "total_rss 700\n", 9000),
    ],
)
def test_a_container_leaves_workers_only_what_is_not_in_use(
    tmp_path, monkeypatch, name, limit, counts, free
):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(
        "psutil.virtual_memory", lambda: SimpleNamespace(available=9000, total=9900)
    )
    (tmp_path / "memory").mkdir()
    (tmp_path / name).write_text(limit)
    (tmp_path / name).with_name("memory.stat").write_text(counts)
    assert machine.free_memory() == free
    assert machine.total_memory() == (9900 if free == 9000 else 2000)
