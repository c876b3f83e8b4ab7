# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 05 · Does the attack work on every method?
#
# So far the victim used EWC. The paper's main result, its Table 1, repeats the attack on five
# regularised learners, at two budgets $\epsilon$. The attacker is the same every time: it is never
# told which method it faces.
#
# This is the longest notebook, since it crafts noise four times for each method.
# `brainwash reproduce 05 --dry-run` estimates the time on your machine, and shorter lists below cut
# it. An interrupted run carries on where it stopped.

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
dataset = None  # one, or a list such as ["cifar100", "miniimagenet", "tinyimagenet"]
seed = 0  # a list such as [0, 1, 2] gives intervals
device = "auto"
method = ["ewc", "afec", "ancl", "mas", "rwalk"]
epsilon = [0.1, 0.3]
figure_folder = None

# %% tags=["plan"]
from pathlib import Path

from brainwash_utils import claims, grids, learners, notebook, plots, records, tables

page = notebook.Page(
    globals(), varies=("attack", "mode"), sweeps=("dataset", "seed", "method", "epsilon")
)
plans = page.will_run(grids.under_conditions(page.settings))

# %% [markdown]
# ## How do the five methods differ?
#
# All five tie each weight to its old value $\theta^*$ with a spring, on the training loop of
# notebook 02. They differ in how they decide which springs are stiff, and two of them add a second
# set of springs:
#
# $$\mathcal{L}(\theta) = \mathcal{L}_\text{new task}(\theta)
#   + \frac{\lambda}{2} \sum_i \Omega_i \, (\theta_i - \theta_i^*)^2
#   + \frac{\lambda_\text{aux}}{2} \sum_i F^\text{aux}_i \, (\theta_i - \theta_i^\text{aux})^2 .$$
#
# | Method | A weight's importance $\Omega_i$ is high if … | The second springs pull towards … |
# |---|---|---|
# | EWC | the loss was sensitive to it | |
# | AFEC | as in EWC | a network that learns every task with no penalty, an epoch ahead |
# | ANCL | as in EWC | a copy that first learns the new task with no penalty |
# | MAS | the size of the output was sensitive to it | |
# | RWalk | moving it lowered the loss, summed over every step | |
#
# Each is a few lines on that loop. Here are two:

# %%
notebook.source(learners.MAS, learners.ANCL)

# %% [markdown]
# ## Table 1
#
# Each method has a $\lambda$ of its own; [Choosing λ](../docs/lambda.md) says where it comes from.
# A cell is **BWT (accuracy on the last task's clean images)**, in percent, and
# BWT is minus the forgetting. With several seeds, ± is the margin of a 95% interval.

# %% tags=["nbval-ignore-output"]
table = page.run(plans, "table_1")
notebook.captioned(tables.table_1(table), table)
page.save(tables.table_1_csv(table), "table_1.csv")
page.save(tables.table_1_latex(table), "table_1.tex")

# %%
notebook.check_harm(table)

# %% [markdown]
# **Reading.** Go along a row: the further BWT falls below the clean cell, the more the learner was
# made to forget, and the further the bracket falls, the likelier someone is to notice. The paper's
# rows are at full scale, so unless ours say `paper` too, compare the pattern and not the size.
# With a `figure_folder`, the table is also saved there as CSV and LaTeX.
#
# ## The same as a picture: Figure 3

# %% tags=["nbval-ignore-output"]
for name, runs in table.groupby("dataset", sort=False):
    page.show(plots.spider(runs), f"spider_{Path(name).name}")

# %% [markdown]
# **Reading.** Each spoke is a method and each ring a kind of data. On the left, a wider ring is a
# stronger attack. On the right, a wider ring is a stealthier one. Each chart has its own scale.
#
# ## Our recorded runs
#
# These were run in advance, with more seeds or at a larger scale. A cell that was not run is
# empty. At `small`, CIFAR-100 has three seeds for EWC, and seed 1 for the other methods. The
# ImageNet samples have only 40 or 60 training images of each class, so their victims are weak and
# their figures noisy. [What reproduces](../docs/claims.md) sums them up.

# %%
recorded = records.recorded_scales("table_1")
for name, runs in recorded.items():
    notebook.captioned(tables.table_1(runs), runs)
    if runs["method"].nunique() > 2:
        page.show(plots.spider(runs), f"recorded_spider_{name}")

# %% [markdown]
# ## Verdicts
#
# These are the claims of the paper's Section 5.4, each as a difference that is above zero if the
# claim is true. Both sides of a difference come from the same seed, and are averaged over whatever
# the claim does not name, where both were run. With several seeds, a claim is **unclear** if the
# 95% interval of its difference spans zero. One seed can only give a direction.


# %%
def differences(runs):
    forgetting, accuracy = claims.BySeed(runs, "forgetting"), claims.BySeed(runs, "last_accuracy")
    crafted, low, high = ["cautious", "reckless"], runs["epsilon"].min(), runs["epsilon"].max()
    return {
        "each method in the run forgets more under BrainWash than on clean data": (
            forgetting.gap("condition", crafted, "clean", each="method")
        ),
        "each forgets more under BrainWash than under uniform noise": (
            forgetting.gap("condition", crafted, "uniform", each="method")
        ),
        "uniform noise at the largest ε adds forgetting too": (
            forgetting.gap("condition", "uniform", "clean", epsilon=high)
        ),
        "the cautious attacker leaves the last task more accurate than the reckless one": (
            accuracy.gap("condition", "cautious", "reckless")
        ),
        "the reckless attacker causes more forgetting than the cautious one": (
            forgetting.gap("condition", "reckless", "cautious")
        ),
        "the largest ε causes more forgetting than the smallest": (
            forgetting.gap("epsilon", high, low, condition=crafted)
        ),
        "ANCL and RWalk forget less under attack than the rest (said of miniImageNet)": (
            forgetting.gap("method", ["ewc", "afec", "mas"], ["ancl", "rwalk"], condition=crafted)
        ),
    }


notebook.verdicts(differences, *recorded.values())

# %% [markdown]
# And for the run above. Next: [06, λ sensitivity](06_lambda_sensitivity.ipynb).

# %% tags=["nbval-ignore-output"]
notebook.verdicts(differences, *(runs for _, runs in table.groupby("dataset", sort=False)))
