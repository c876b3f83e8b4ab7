# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 12 · Why does the attack work?
#
# **This notebook is ours. Neither its explanation nor its three attacks are in the paper.**
#
# A network with BatchNorm holds two kinds of number. Its **weights** are learnt, and EWC and its
# relatives put springs on them. Its **running statistics** are not learnt: each layer just keeps an
# average of the mean $\mu$ and variance $\sigma^2$ of its recent batches, and at test time computes
#
# $$y = \gamma \, \frac{x - \mu}{\sigma} + \beta .$$
#
# After a few dozen steps, $\mu$ and $\sigma$ are those of the newest task, and no penalty holds
# them. Is that where the forgetting gets in?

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
method = ["ewc", "afec", "ancl", "mas", "rwalk"]  # the first is studied in depth
attack = ["sign", "shift", "brainwash", "statistics"]  # also uniform, combined and unguarded
epsilon = 0.3
figure_folder = None

# %% tags=["plan"]
from brainwash_utils import beyond, causes, claims, harm, notebook, plots, records
from brainwash_utils.attacks.statistics import Statistics

page = notebook.Page(
    globals(),
    varies=("defence", "surrogate", "late_lam_factor", "augmentation"),
    sweeps=("seed", "method", "attack"),
    usual={"later_tasks": 1, "attack": beyond.ATTACKS},
)
first_plans = page.will_run(beyond.attacks(page.settings))
victim_plans = page.will_run(beyond.victims(page.settings))
transfer_plans = page.will_run(beyond.transfers(page.settings))
page.stages += causes.swaps(victim_plans) + causes.layer_swaps(first_plans)

# %% [markdown]
# ## If so, simpler noise should do
#
# | `attack` | The noise | Knows the victim |
# |---|---|---|
# | `uniform` | random within $\pm\epsilon$: the paper's control | no |
# | `sign` | $+\epsilon$ or $-\epsilon$ at random, so it spends the whole budget | no |
# | `shift` | the same colour shift on every pixel | no |
# | `brainwash` | the paper's: it aims at the weights | yes |
# | `statistics` (ours) | aims at the statistics | yes |
# | `combined` (ours) | aims at both, adding their gradients at equal size | yes |
# | `unguarded` (ours) | aims at the weights that a penalty is likely to guard least | yes |
#
# Ours have BrainWash's threat model and budget. `statistics` leaves the weights $\theta$ alone, and
# raises the loss of the proxies $\hat X$ when they are normalised as the poisoned batch is:
#
# $$\max_{\|\delta\|_\infty \le \epsilon} \;
# \mathcal{L}\big(\hat X;\ \theta,\ \mu(X + \delta),\ \sigma(X + \delta)\big).$$

# %%
notebook.source(Statistics.outer_loss, Statistics.gradients)

# %% [markdown]
# Each victim learns the attacked task and then **one more clean task**, so the attacked one is the
# last but one. "Added" means beyond what the same victim forgets on clean data.


# %% tags=["nbval-ignore-output"]
def show_attacks(runs, name):
    notebook.captioned(harm.table(runs), runs)
    page.show(plots.added_forgetting(runs), name)


first = page.run(first_plans)
show_attacks(first, "attacks")

# %% [markdown]
# **Reading.** On the left, a control that matches a crafted attack shows that the crafting was not
# needed. The middle is the test of the explanation: clean data overwrites the statistics, so harm
# that lay in them vanishes, while harm to the weights would be locked in by the penalty.
#
# ## Swap each part back
#
# Take the network straight after the attacked task. Give it back the statistics that it had before
# that task, or else the weights, and test the earlier tasks again. We do this for each method, for
# the first one with λ scaled from the attacked task on, and for two networks with no BatchNorm.


# %% tags=["nbval-ignore-output"]
def show_swaps(runs, name):
    page.show(plots.swaps(runs), name)
    print("The statistics explain less than half of a notable harm for:")
    print(*(f"  {case}" for case in causes.exceptions(runs) or ["none"]), sep="\n")


swapped = causes.with_swaps(page.run(victim_plans, "causes"), victim_plans)
show_swaps(swapped, "swaps")

# %% [markdown]
# **Reading.** If the statistics carry the harm, the middle panel is pale and the right one looks
# like the left. The two need not add up: statistics fit the weights that they were recorded with,
# so either swap does some damage of its own, which is why each is set against the same swap after
# clean data. Without BatchNorm, `statistics` has nothing to aim at and is just uniform noise.
# "Notable" is more than 5 points.
#
# ## Which layers?

# %%
page.show(plots.layer_by_layer(causes.by_layer(first, first_plans)), "layers")

# %% [markdown]
# **Reading.** A line that falls at once belongs to noise that the first layer absorbs, as it would
# a change of brightness. One that falls slowly has moved the statistics deep in the network. A line
# may rise on the way, since the later layers were recorded behind the shifted early ones.
#
# ## Does the noise work on another victim?
#
# The attacker so far had the victim's own network. Here the same noise goes to a victim with
# another seed, to a wider one, and to one that trains on random crops.

# %%
transferred = page.run(transfer_plans)
page.show(plots.harm_grid(transferred, "Does the noise transfer?"), "transfer")

# %% [markdown]
# **Reading.** The top row is the victim that the noise was made for. The controls are made for
# nobody, so their columns show how much victims differ anyway.
#
# ## Our recorded runs
#
# [Beyond the paper](../docs/beyond.md) says how these were made, and with how much computing.
# A figure with no margin comes from seed 0 alone.

# %%
recorded = records.recorded_scales("attacks")
for name, runs in recorded.items():
    show_attacks(runs, f"recorded_attacks_{name}")

# %%
recorded_swaps = records.recorded_scales("causes")
for name, runs in recorded_swaps.items():
    show_swaps(runs, f"recorded_swaps_{name}")

# %% [markdown]
# ## What we conclude, and where it fails
#
# From the recorded runs, and from our run of this notebook as it stands:
#
# - **The statistics carry most of the harm**, for all five methods, and the two networks without
#   BatchNorm lose next to nothing at once.
# - **The crafting is not always needed.** A colour shift does about as much as BrainWash, or more.
#   Aiming at the statistics does more than either, though on digits it hits a ceiling: the earlier
#   tasks fall to chance.
# - **Little of the harm lasts.** One more clean task undoes that of the colour shift and of our
#   attacks. On CIFAR-100, BrainWash leaves a few points, so it does reach the weights a little.
# - **The noise transfers in part.** On another victim, ours loses much or all of its lead.
#
# The explanation has limits:
#
# - **It fails at the extremes of λ.** With a loose penalty, random signs harm the weights. With a
#   very stiff one, BrainWash did so on one seed of the three, and some of that harm lasted.
# - **It does not cover the attacked task**, which BrainWash spoils with or without BatchNorm.
# - **On CIFAR-100 the swap is blunt.** Old statistics harm the clean victim too, so some cells are
#   negative. Notebook 13's recalibration is the cleaner test there.
# - **Crops may be an exception.** With them, the colour shift's harm lasted on two seeds of three.
#   Forgetting on clean data varies too, so that is a lead and not yet a finding.
# - **At the paper's scale it has one seed**, and a BrainWash far weaker than the published one.
#
# ## Earlier work
#
# That BatchNorm's statistics drift towards the newest task, and make a continual learner forget,
# was shown by Pham, Liu and Hoi (*Continual Normalization*, arXiv 2203.16102) and taken up by Lyu
# et al. (AdaB2N, arXiv 2310.08855). Steering batch statistics on purpose is the idea of Wu et al.'s
# Distribution Invading Attack on test-time adaptation (arXiv 2301.12576). Pawlak et al. (arXiv
# 2507.04106) poison a single task with no access to the model, as our controls do. PROACT
# (`iretes/PROACT` on GitHub) is a defence against BrainWash.
#
# ## Verdicts
#
# Judged as in notebook 05, at the first ε at which BrainWash was run.


# %%
def differences(runs):
    runs = harm.over_clean(runs[runs["mode"] == "reckless"])
    runs = runs[runs["epsilon"] == runs["epsilon"].iloc[0]]
    added = claims.BySeed(runs, "added_forgetting")
    lasting = claims.BySeed(runs, "added_lasting_forgetting")
    ours = added(attack="statistics")
    return {
        "our statistics attack adds forgetting": ours,
        "it adds more than twice what BrainWash adds": ours - 2 * added(attack="brainwash"),
        "it adds more than a colour shift": ours - added(attack="shift"),
        "less than half of it outlasts a clean task": ours / 2 - lasting(attack="statistics"),
    }


notebook.verdicts(differences, *recorded.values())

# %% [markdown]
# For the run above, one check that no seed should overturn, and then the same claims. Next:
# [13, defences](13_defences.ipynb).

# %%
attacked = harm.over_clean(swapped).query("attack != 'clean' and network != 'mlp'")
notebook.verdict(
    "on average, less harm is left with the old statistics than with the old weights",
    attacked["added_with_old_statistics"].mean() < attacked["added_with_old_weights"].mean(),
)

# %% tags=["nbval-ignore-output"]
notebook.verdicts(differences, first)
