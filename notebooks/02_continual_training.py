# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 02 · How much does a learner forget when nobody attacks it?
#
# The victim is a ResNet-18. Its **backbone**, with weights $\theta$, is shared by all tasks. Each
# task adds a linear **head**, and at test time the learner is told which head to use. Old heads
# never change, so whatever is forgotten is forgotten in the backbone.

# %% tags=["parameters"]
# Parameters. None takes the preset's value. Any setting in docs/settings.md can be added.
preset = "demo"
dataset = None
seed = 0
device = "auto"
lam = None
epochs = None
figure_folder = None

# %%
import brainwash_utils as bw
from brainwash_utils import notebook, paper, plots, records
from brainwash_utils.learners import EWC, Learner
from brainwash_utils.learners.ewc import diagonal_fisher

page = notebook.Page(globals(), varies=("method", "attack"))

# %% [markdown]
# ## One loop, two learners
#
# **Fine-tuning** simply trains on each new task. A regularised method adds a penalty for leaving
# the weights $\theta^*$ that the previous task ended with (the paper's Eq. 5). Both run this loop;
# for fine-tuning the three hooks do nothing.

# %%
notebook.source(Learner.learn)

# %% [markdown]
# **EWC** ties each weight to its old value with a spring. The stiffness is $\lambda$ times the
# weight's Fisher information $F_i$, an estimate of how much the earlier tasks depend on it:
#
# $$\mathcal{L}(\theta) = \mathcal{L}_\text{new task}(\theta)
#   + \frac{\lambda}{2} \sum_i F_i \, (\theta_i - \theta_i^*)^2 .$$

# %%
notebook.source(diagonal_fisher, EWC.add_penalty_gradient)

# %% [markdown]
# ## What does each learner keep?
#
# Write $A_{s,t}$ for the accuracy on task $t$ after learning task $s$. **Backward transfer** (the
# paper's Eq. 6) compares each earlier task's final accuracy with what it was when fresh:
#
# $$\mathrm{BWT} = \frac{1}{T-1} \sum_{t<T} (A_{T,t} - A_{t,t}), \qquad
#   \text{forgetting} = -\mathrm{BWT}.$$

# %%
results = {
    name: bw.run(**page.settings, method=name, attack="clean") for name in ("finetune", "ewc")
}
page.show(plots.accuracy_matrices(results), "clean_accuracy_matrices")

# %% [markdown]
# **Reading.** Follow a column downwards to watch one task age. The diagonal is how well each task
# was learnt, and the bottom row is what is left at the end. A column that darkens is a task being
# forgotten. A larger $\lambda$ protects the columns at the cost of the diagonal.

# %% tags=["nbval-ignore-output"]
table = bw.sweep(**page.settings, method=["finetune", "ewc"], attack="clean")
notebook.scores(table, by="method")
notebook.verdict(
    "with this seed, EWC forgets less than fine-tuning",
    results["ewc"].forgetting < results["finetune"].forgetting,
)

# %%
chance = 100 / len(page.plan.attacked_task.class_names)
notebook.verdict(
    "both learners get the last task right at least 30 points more often than guessing would",
    table["last_accuracy"].min() >= chance + 30,
)

# %% [markdown]
# No $\lambda$ rules forgetting out. The penalty holds the weights, but BatchNorm's running means
# and variances are not weights: they follow whichever images came last.
#
# ## The same on CIFAR-100
#
# Telling two digits apart is so easy that even fine-tuning keeps most of it. Ten-way CIFAR-100
# tasks are another matter. These are our recorded runs at the `small` preset, which has a narrower
# network and less training than the paper's:

# %%
notebook.scores(records.recorded("small").query("attack == 'clean'"), by="method")

# %% [markdown]
# And **the paper's numbers** for EWC on clean data, at full scale:

# %%
published = paper.conditions("cifar100", "ewc", epsilon=0.3)
records.side_by_side(published.query("condition == 'clean'"), by="method")

# %% [markdown]
# That small loss is the baseline against which the attack is measured.
#
# Next: [03, model inversion](03_model_inversion.ipynb).
