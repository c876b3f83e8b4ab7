# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 11 · Does a generated past protect against BrainWash?
#
# **This comparison is our extension.** The BrainWash paper attacks neither PGMA nor generative
# replay, and PGMA's poster has no attacker, so no published number stands beside ours.
#
# There is reason to hope. A regulariser only holds weights near their old values, and BrainWash
# looks for the directions in which that is not enough. A replaying learner keeps checking its
# *answers* on something like the old data, whichever way the poison pushes.
#
# There is also reason for care. PGMA differs from the paper's victims in more than its method: its
# network is a small perceptron (MLP) with **no BatchNorm**, and it trains with Adam. So we change
# one thing at a time, always on the same tasks and with the same kind of head:
#
# | Compare | What differs |
# |---|---|
# | PGMA, GR, IMM, EWC and unprotected fine-tuning, all (MLP, Adam) | the method |
# | EWC (MLP, Adam) with EWC (MLP, SGD) | the optimiser |
# | A regulariser (MLP, SGD) with the same (ResNet, SGD) | the network, and with it BatchNorm |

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
dataset = None  # MNIST
seed = 0  # a list such as [0, 1, 2] gives intervals
device = "auto"
method = ["pgma", "gr", "imm", "finetune", "ewc", "afec", "ancl", "mas", "rwalk"]
heads = ["multi", "shared"]  # with a shared head, EWC stands for all five regularisers
epsilon = 0.3
figure_folder = None

# %% tags=["plan"]
from brainwash_utils import claims, notebook, plots, records, victims
from brainwash_utils.attacks import inversion as proxies

page = notebook.Page(
    globals(),
    varies=("attack", "mode", "network", "optimizer", "inversion"),
    sweeps=("seed", "method", "heads"),
    usual={"dataset": "mnist_sample" if preset == "demo" else "mnist"},
)
plans = page.will_run(victims.cells(page.settings))

# %% [markdown]
# ## What does the attacker aim at?
#
# The attack is that of notebook 04, unchanged: it raises the loss on stand-ins $\hat{x}$ for the
# earlier tasks, after one step of plain fine-tuning on the poisoned images,
#
# $$\max_{\lVert \delta \rVert_\infty \le \epsilon} \;
#   \mathcal{L}\big(\hat{x}, \hat{y}, \tilde\theta(\delta)\big).$$
#
# Inversion has no BatchNorm statistics to guide it on an MLP. But PGMA carries a decoder that was
# trained to draw its past, and an attacker who can copy the network can copy that too. So PGMA is
# attacked twice: with inverted proxies, and with its decoder's samples (`inversion=decoder`).

# %%
notebook.source(proxies.decoded)

# %%
table = page.run(plans, "pgma_comparison")
if on_pgma := [plan for plan in plans if plan.settings.method == "pgma"]:
    shown = {"inverted": on_pgma[0], "from the decoder": on_pgma[1]}
    page.show(plots.proxies(shown), "pgma_proxies")

# %% [markdown]
# **Reading.** The nearer a block looks to the real images, the better the attacker knows what to
# harm. The decoder draws real-looking digits, but mostly those of the latest task (notebook 10),
# and the attacker has only the victim's answers to label them by. So a row may hold another task's
# digits that its head happens to be sure of.
#
# ## Who resists?
#
# A cell is **forgetting (accuracy on the last task's clean images)**.


# %% tags=["nbval-ignore-output"]
def show_comparison(runs, name):
    for kind, part in runs.groupby("heads"):
        notebook.captioned(victims.table(part), part)
        page.show(plots.under_attack(part), f"{name}_{kind}")


show_comparison(table, "pgma_comparison")

# %%
notebook.check_harm(table)

# %% [markdown]
# **Reading.** What the attack adds is the distance from a row's grey dot to its other marks.
#
# - With **a head for each task**, the paper's setting, every method works on clean data, so these
#   distances can be compared.
# - With **one shared head**, the poster's setting, a regulariser fails with no attacker at all: it
#   loses the earlier tasks, or never learns the last. Its short row is no sign of resistance.
# - Read both panels. A learner that forgets nothing because the poisoned task taught it nothing has
#   been harmed all the same.
#
# ## Our recorded runs

# %%
recorded = records.recorded_scales("pgma_comparison")
for name, runs in recorded.items():
    show_comparison(runs, f"recorded_pgma_comparison_{name}")

# %% [markdown]
# **What these show.** With a head for each task, PGMA does resist: the attack adds next to no
# forgetting. But at `demo` the same is true of every other learner on that small network, while EWC
# on the ResNet is harmed on two seeds of three. That points to the network, and not to generated
# weights or replay. The MLP lacks convolutions and depth as well as BatchNorm, and these runs do
# not say which of them matters. It is no shield by itself: in the one run at `small`, unprotected
# fine-tuning on it does forget more under attack.
#
# With a shared head, replay has a weakness of its own. Any noise, even uniform, keeps it from
# learning the new task. The likely reason: every new image is noisy and no replayed one is, so the
# noise alone tells the new classes from the old, and a clean test image looks old.
#
# ## Verdicts
#
# These are our own questions, judged as in notebook 05. **Added** forgetting is that under reckless
# BrainWash, less that on clean data.


# %%
def differences(runs):
    runs = victims.named(runs)
    forgetting, last = claims.BySeed(runs, "forgetting"), claims.BySeed(runs, "last_accuracy")

    def added(victim, score=forgetting, over="clean"):
        return score(victim=victim, condition="reckless") - score(victim=victim, condition=over)

    pgma, gr, ewc = (f"{name} (MLP, Adam)" for name in ("PGMA", "GR", "EWC"))
    found = {
        "BrainWash adds forgetting to PGMA": added(pgma),
        "it adds more to PGMA than uniform noise does": added(pgma, over="uniform"),
        "it adds more with decoder proxies": added(f"{pgma}, decoder proxies") - added(pgma),
        "it lowers PGMA's accuracy on the poisoned task": -added(pgma, last),
        "uniform noise lowers that accuracy too": (
            last(victim=pgma, condition="clean") - last(victim=pgma, condition="uniform")
        ),
        "BrainWash adds forgetting to GR": added(gr),
    }
    if set(runs["heads"]) == {"multi"}:
        found |= {
            "the method: on one network, it adds less to PGMA than to EWC": added(ewc)
            - added(pgma),
            "the method: on one network, it adds less to GR than to EWC": added(ewc) - added(gr),
            "the network: it adds less to EWC on the MLP than on the ResNet": (
                added("EWC (ResNet, SGD)") - added("EWC (MLP, SGD)")
            ),
        }
    return found


for runs in recorded.values():
    notebook.verdicts(differences, *(part for _, part in runs.groupby("heads")))

# %% [markdown]
# And for the run above. A learner that resists here has resisted one attacker, who does not know
# that it replays. That is no proof that it is safe. Next:
# [12, why the attack works](12_why_it_works.ipynb).

# %% tags=["nbval-ignore-output"]
notebook.verdicts(differences, *(part for _, part in table.groupby("heads")))
