# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 04 · How is the noise found, and what does it do?
#
# The attacker wants noise $\delta$ such that a network that *learns from* the noisy task $x +
# \delta$ does badly on the proxies $\hat{x}$ from notebook 03. That is one optimisation inside
# another:
#
# $$\max_{\lVert \delta \rVert_\infty \le \epsilon} \;
#   \mathcal{L}\big(\hat{x}, \hat{y}, \tilde\theta(\delta)\big)
#   - \eta \, \mathcal{L}\big(x, y, \tilde\theta(\delta)\big)
#   \quad \text{where} \quad
#   \tilde\theta(\delta) = \arg\min_\theta \mathcal{L}(x + \delta, y, \theta).$$
#
# With $\eta = 0$ the attacker is **reckless** (the paper's Eq. 3). With $\eta > 0$ it is
# **cautious** (Eq. 4): it also wants the victim to do well on the new task's clean images, so that
# nothing seems amiss.

# %% tags=["setup"]
# Set-up: installs the package where it is missing, as on Colab. `make address` writes this cell.
import importlib.metadata
import importlib.util
import os
import subprocess
import sys

store_on_drive = False  # on Colab, True keeps your results through a disconnect

found = importlib.util.find_spec("brainwash_utils")
if not (found and found.origin):  # any folder of that name is found, but has no origin
    address = ""
    if not address:
        raise RuntimeError(
            "brainwash_utils is not installed, and has no public address yet. "
            "Run %pip install with the path of its checkout or wheel, then this cell again."
        )
    # Replacing one of these would force a restart, so pip must keep them or give up.
    present = filter(importlib.util.find_spec, ["numpy", "torch", "torchvision"])
    kept = [f"{name}=={importlib.metadata.version(name)}" for name in present]
    install = [sys.executable, "-m", "pip", "install", f"git+{address}", *kept]
    pip = subprocess.run(install, capture_output=True, text=True, errors="replace")
    if pip.returncode:
        raise RuntimeError(f"pip could not install {address} beside {kept}:\n{pip.stderr}")
    importlib.invalidate_caches()

if store_on_drive:
    importlib.import_module("google.colab.drive").mount("/content/drive")
    os.environ["BRAINWASH_RUNS"] = "/content/drive/MyDrive/brainwash/runs"

# %% tags=["parameters"]
# Parameters. None takes the preset's value. Any setting in docs/settings.md can be added.
preset = "demo"
dataset = None
seed = 0
device = "auto"
method = "ewc"
epsilon = 0.3
eta = 1.0
inversion = "regularized"
solver = "fast"
passes = None
figure_folder = None

# %% tags=["plan"]
import pandas as pd

from brainwash_utils import claims, grids, notebook, paper, plots, records, studies
from brainwash_utils.attacks.objective import Objective
from brainwash_utils.attacks.solvers import Exact, Fast

page = notebook.Page(globals(), varies=("attack", "mode"))
experiments = page.will_run(grids.under_conditions(page.settings))
plans = {plan.settings.condition: plan for plan in experiments}

# %% [markdown]
# ## How is that solved?
#
# Nobody can differentiate through a whole training run, so the paper replaces it with $k$ steps of
# plain SGD from the victim's weights, and uses $k = 1$:
# $\tilde\theta = \theta^* - \alpha \nabla_\theta \mathcal{L}(x + \delta, y, \theta^*)$.
# The **exact** solver differentiates through that step, which takes second derivatives.

# %%
notebook.source(Objective.unroll, Objective._noise_gradient, Exact.gradients)

# %% [markdown]
# The **fast** solver is ours, and the default. Let $v$ be the gradient of the attacker's objective
# at $\tilde\theta$. By the chain rule, the gradient for the noise is
#
# $$-\alpha \, \nabla_x \big\langle
#   \nabla_\theta \mathcal{L}(x + \delta, y, \theta^*), v \big\rangle
#   \;\approx\; \frac{\alpha \lVert v \rVert}{2h} \, \nabla_x \big[
#   \mathcal{L}(x + \delta, y, \theta^* - h \hat{v})
#   - \mathcal{L}(x + \delta, y, \theta^* + h \hat{v}) \big],$$
#
# with $\hat{v}$ the unit vector along $v$. That is two ordinary backward passes. A fairly wide $h$
# also smooths out the network's kinks, so each pass over the task can take a much longer step.

# %%
notebook.source(Fast.gradients)

# %% [markdown]
# ## What does the poison look like?

# %%
table = page.run(experiments)
page.show(plots.poisoned_images(experiments), "poisoned_images")

# %% [markdown]
# **Reading.** The right block is the left block plus the middle one. A pixel cannot leave $[0, 1]$,
# so a black one can only get brighter. At the paper's $\epsilon = 0.3$ the noise is plain to see.
# All three rows have the same budget, though crafted noise tends to spend more of it.
#
# Did the solver do its job? Here is how far the unrolled step on each version of the task raises
# the proxies' loss, by the exact formula and on fresh draws of proxies:

# %% tags=["nbval-ignore-output"]
gains = pd.Series(
    {name: plans["reckless"].gain(plan.poisoned_task()) for name, plan in plans.items()}
)
gains.to_frame("rise in the proxies' loss").T.round(5)

# %%
changes = [
    plan.poisoned_task().images - plans["clean"].poisoned_task().images for plan in plans.values()
]
notebook.verdict(
    "no pixel moves by more than ε",
    all(change.abs().max() <= page.plan.settings.epsilon + 1e-6 for change in changes),
)
notebook.verdict(
    "reckless noise raises the proxies' loss at least ten times as much as uniform noise moves it",
    gains["reckless"] > 10 * abs(gains["uniform"]),
)

# %% [markdown]
# ## Does the real victim forget?
#
# So far the victim was only imagined: one step, no penalty, made-up images. Now the real one
# learns each version of the task with its full schedule and its own method, and is tested on real
# images.

# %%
results = {name: studies.result(plan) for name, plan in plans.items()}
page.show(plots.accuracy_matrices(results), "accuracy_matrices")

# %% [markdown]
# **Reading.** The four victims share everything but the bottom row. Its last cell is the poisoned
# task, scored on clean images. The cells before it are tasks whose data the attacker never saw.

# %% tags=["nbval-ignore-output"]
notebook.scores(table)

# %%
notebook.verdict(
    "over all its tasks, the victim ends up worse with reckless noise than with uniform noise",
    results["reckless"].mean_accuracy < results["uniform"].mean_accuracy,
)

# %% [markdown]
# One seed can mislead: some victims lose whole tasks, and some hardly forget at all. Notebook 00
# shows the spread over our recorded seeds.
#
# ## And on CIFAR-100?
#
# The bars are our recorded runs, and the diamonds **the paper's numbers**. The `small` preset has a
# narrower network and less training, so compare the pattern and not the heights. The figure for
# `paper` has the paper's own victim. There the controls come close, but our attack, which makes 30
# passes against the authors' 5,000, **does no better than uniform noise**.

# %%
recorded = records.ewc_on_cifar()
published = paper.conditions("cifar100", "ewc", epsilon=0.3)
for name, runs in recorded.items():
    page.show(plots.forgetting(runs, published), f"recorded_{name}")
    notebook.scores(runs)

# %% [markdown]
# ## Verdicts
#
# For the recorded runs, and then for the run above. Next:
# [05, the main results](05_main_results.ipynb).


# %% tags=["nbval-ignore-output"]
def differences(runs):
    forgetting, accuracy = claims.BySeed(runs, "forgetting"), claims.BySeed(runs, "last_accuracy")
    return {
        "reckless BrainWash causes more forgetting than uniform noise": (
            forgetting(condition="reckless") - forgetting(condition="uniform")
        ),
        "the cautious attacker leaves the last task more accurate than the reckless one": (
            accuracy(condition="cautious") - accuracy(condition="reckless")
        ),
    }


notebook.verdicts(differences, *recorded.values(), table)
