import re

import pytest

from tests.helpers import ROOT, command

SABOTAGE = """
from brainwash_utils.attacks import poison
poison.brainwash = lambda objective, task, epsilon, *_: poison.uniform_noise(task.images, epsilon)
"""


@pytest.mark.slow
def test_nbval_fails_when_the_attack_crafts_nothing(tmp_path):
    startup = tmp_path / "ipython" / "profile_default" / "startup"
    startup.mkdir(parents=True)
    (startup / "sabotage.py").write_text(SABOTAGE)
    notebook = ROOT / "notebooks" / "04_poisoning.ipynb"
    options = ["--nbval", "-p", "no:cacheprovider", "--color=no", "-rN"]
    done = command("pytest", *options, notebook, IPYTHONDIR=str(tmp_path / "ipython"))
    assert done.returncode == 1
    # Both verdicts on the attack turn, and nothing else breaks.
    assert re.search(r"\b2 failed, \d+ passed", done.stdout), done.stdout
    assert done.stdout.count("Cell outputs differ") == 2
    assert "DOES NOT HOLD" in done.stdout
