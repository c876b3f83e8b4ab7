# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 13 · What stops it?
#
# **This notebook is ours: the paper offers no defence.** [Notebook 12](12_why_it_works.ipynb)
# traced most of the harm to BatchNorm's running statistics. Each defence here is in force from the
# first task, and the attacker crafts its noise on the defended victim's network.
#
# | `defence` | What the victim does | What it keeps |
# |---|---|---|
# | `task_statistics` | tests each task with the statistics of its own day | those statistics |
# | `recalibrate` | estimates them afresh with today's weights | 64 images a task, or proxies |
# | `frozen_statistics` | stops updating them after the first task | nothing |
# | `groupnorm` | normalises each image by itself, and so has none | nothing |
# | `jpeg`, `blur` | smooths every image | nothing |
#
# Beside them stand two other learners, which replay a buffer of 200 images: ER, with a head for
# each task, and ER-ACE, which has one head and is **not told the task** at test time.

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
seed = 0  # a list such as [0, 1, 2] gives intervals
device = "auto"
method = "ewc"
attack = ["sign", "shift", "brainwash", "statistics"]  # also uniform, combined and unguarded
defence = None  # a list; None is all of them
epsilon = 0.3
figure_folder = None

# %% tags=["plan"]
from brainwash_utils import beyond, claims, harm, notebook, plots, protection, records
from brainwash_utils.defences import detector, statistics

page = notebook.Page(
    globals(),
    varies=("late_lam_factor", "recalibrate_on"),
    sweeps=("seed", "attack", "defence"),
    usual={"later_tasks": 1, "attack": beyond.ATTACKS, "defence": beyond.DEFENCES},
)
plans = page.will_run(beyond.defences(page.settings))
bare_plans = page.will_run(beyond.attacks(page.settings | {"defence": "none"}))

# %% [markdown]
# ## Every defence against every attack
#
# Recalibration is one forward pass, with no labels and no training:

# %%
notebook.source(statistics.estimated_statistics)


# %% tags=["nbval-ignore-output"]
def show_defences(runs, name):
    page.show(plots.defences(runs), name)
    notebook.captioned(protection.table(runs).astype(object).fillna(""), runs)


table = page.run(plans, "defences").assign(kilobytes=[*map(protection.kilobytes, plans)])
show_defences(table, "defences")

# %% [markdown]
# **Reading.** A pale row is a victim that the attacks cannot hurt, but that is also true of one
# that has already ruined itself. So read the table too. **Its cost** is the mean accuracy on clean
# data that the defence gives up, and a negative cost is a gain. **Least removed** is the smallest
# share that it removes of any attack that adds over 5 points to the same learner undefended. The
# last three columns are the attack that adds most in spite of it.
#
# The rows with λ × 0.01 loosen the penalty from the attacked task on, so that the weights move
# more. The ER-ACE rows show each defence when the task is unknown: it then has to pool one set of
# statistics over all the tasks, the poisoned one among them.
#
# **An attacker who knows of the defence** gains nothing by aiming at the statistics, and must harm
# the weights. BrainWash and our `unguarded` do just that: they score the proxies under the proxies'
# own statistics, which is what recalibration gives them. So their columns are the informed attacks.
#
# ## Can the victim tell before it trains?
#
# The detector asks how far the offered task would move the running statistics, and divides that by
# the median of what the earlier tasks scored on arrival. It keeps one number a task and no images.
# It raises the alarm above 3, a round number that was not fitted to any task.

# %%
notebook.source(detector.surprise)


# %% tags=["nbval-ignore-output"]
def show_alarms(screened):
    if screened.empty:
        print("The detector needs two tasks before the attacked one.")
    else:
        notebook.captioned(protection.alarms(screened), screened)


bare = page.run(bare_plans)
show_alarms(protection.screening(bare, bare_plans))

# %% [markdown]
# **Reading.** A flagged clean task is a false alarm, and any other a hit.
#
# ## Our recorded runs

# %%
recorded = records.recorded_scales("defences")
for name, runs in recorded.items():
    show_defences(runs, f"recorded_defences_{name}")

# %%
for screened in records.recorded_scales("detector").values():
    show_alarms(screened)

# %% [markdown]
# ## Where each one stops helping
#
# From the recorded runs, and from our run of this notebook as it stands:
#
# - **`recalibrate`** needs real past images, and cannot undo harm to the weights. The attacked task
#   stays badly learnt.
# - **`task_statistics`** costs much clean accuracy: the weights move on, and old statistics no
#   longer fit them. If the task is unknown, the poisoned statistics join the pool.
# - **Recalibrating on proxies** costs as much, since they are made to match the old statistics.
# - **`frozen_statistics` and `groupnorm`** stop the attack, but with λ left as it was they forget
#   much more on clean data.
# - **`jpeg` and `blur`** leave a colour shift as harmful as ever.
# - **A replay buffer** protects the earlier tasks. With one head, the attack ruins the new task.
# - **The detector** catches loud noise. On CIFAR-100 it **missed our `statistics` attack**.
#
# ## Earlier work
#
# Pham, Liu and Hoi (*Continual Normalization*, arXiv 2203.16102) and Lyu et al. (AdaB2N, arXiv
# 2310.08855) change the normalisation to counter the drift of its statistics on clean data. Wu et
# al.'s Distribution Invading Attack (arXiv 2301.12576) shows why statistics must never be estimated
# on images that an attacker supplies at test time. Pawlak et al. (arXiv 2507.04106) study a single
# poisoned task and how to detect it, and PROACT (`iretes/PROACT` on GitHub) defends against
# BrainWash during training. We have not run any of these.
#
# ## Verdicts
#
# Judged as in notebook 05: for our recorded runs, and then for the run above.


# %%
def differences(runs):
    first = runs.iloc[0]
    same = (runs["method"] == first["method"]) & (runs["epsilon"] == first["epsilon"])
    runs = harm.over_clean(runs[same].query("mode == 'reckless' and recalibrate_on == 'images'"))
    added, mean = (claims.BySeed(runs, score) for score in ("added_forgetting", "mean_accuracy"))
    each = "late_lam_factor"
    before, after = (added(each, attack="statistics", defence=d) for d in ("none", "recalibrate"))
    usual, defended = (mean(each, attack="clean", defence=d) for d in ("none", "recalibrate"))
    return {
        "recalibration removes over half of what our statistics attack adds": before / 2 - after,
        "it removes over 90% of it": before / 10 - after,
        "it costs less than 1 point on clean data": 1 - (usual - defended),
    }


notebook.verdicts(differences, *recorded.values())

# %%
attacked = table[(table["attack"] != "clean") & (table["recalibrate_on"] == "images")]
past = attacked[attacked["method"] != "er"].groupby("defence")["past_accuracy"].mean()
if "recalibrate" in past:
    notebook.verdict(
        "under attack, recalibration leaves the earlier tasks more accurate on average",
        past["recalibrate"] > past["none"],
    )

# %% tags=["nbval-ignore-output"]
notebook.verdicts(differences, table)

# %% [markdown]
# ## Our recommendation
#
# **Keep a few dozen trusted images of each task, and recalibrate BatchNorm on them before you
# test.** In our runs that removed nearly all the added forgetting, and cost under a point of clean
# accuracy. If you may train on those images too, replay does as well. If you may keep none, no
# defence here is free: try GroupNorm, with a λ searched for it. Either way, check the new task on
# clean images of your own, and do not take the detector's silence for safety.
#
# Next: [14, audit your own learner](14_audit_your_own.ipynb).
