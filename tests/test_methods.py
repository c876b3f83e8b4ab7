"""Each method against its formulas, worked by hand on a backbone that is one matrix W.

With logits z = H W x + b, the gradient of any loss for W is Σ (Hᵀ ∂loss/∂z) xᵀ, with no autograd.
"""

from dataclasses import dataclass, replace

import pytest
import torch
from torch import nn
from torch.nn.functional import one_hot

from brainwash_utils.data.images import Examples
from brainwash_utils.learners import AFEC, ANCL, EWC, IMM, MAS, RWalk, Schedule, imm
from brainwash_utils.learners.training import Training
from brainwash_utils.models import Classifier
from brainwash_utils.steps import generator

RATE, EPOCHS, SIZE = 0.2, 3, 40
WHOLE_BATCHES = Schedule(EPOCHS, batch_size=SIZE, learning_rate=RATE)  # so order plays no part
START = torch.linspace(-1, 1, 12, dtype=torch.float64).reshape(3, 4)
TASKS = [
    Examples(torch.rand(SIZE, 1, 2, 2, generator=generator(t)).double(), torch.arange(SIZE) % 2)
    for t in range(3)
]


def network():
    backbone = nn.Sequential(nn.Flatten(), nn.Linear(4, 3, bias=False))
    backbone[1].weight.data = START.clone()
    return Classifier(backbone, features=3)


@dataclass
class Hand:
    """The backbone W, and a head H with bias b."""

    W: torch.Tensor
    H: torch.Tensor = None
    b: torch.Tensor = None

    def with_head(self, task):
        head = network().new_head(2, generator(0, "head", task))
        return Hand(self.W, head.weight.detach(), head.bias.detach())

    def logits(self, batch):
        return batch.images.flatten(1) @ self.W.T @ self.H.T + self.b

    def gradients(self, batch, to_logits=None):
        """Of the mean cross-entropy, unless another ∂loss/∂z is given."""
        x = batch.images.flatten(1)
        if to_logits is None:
            error = self.logits(batch).softmax(dim=1) - one_hot(batch.labels, len(self.b))
            to_logits = error / len(x)
        return [(to_logits @ self.H).T @ x, to_logits.T @ x @ self.W.T, to_logits.sum(dim=0)]

    def moved(self, directions):
        parts = zip((self.W, self.H, self.b), directions, strict=True)
        return Hand(*(part - RATE * direction for part, direction in parts))

    def step(self, task, penalty_gradient=0, clip=100):
        """The next weights, and the gradient that W followed."""
        gradients = self.gradients(task)
        gradients[0] = gradients[0] + penalty_gradient
        norm = sum(gradient.square().sum() for gradient in gradients).sqrt()
        gradients = [gradient * min(1, clip / (norm + 1e-6)) for gradient in gradients]
        return self.moved(gradients), gradients[0]

    def fisher(self, task):
        return sum(20 / SIZE * self.gradients(batch)[0] ** 2 for batch in task.batches(20))


def check(learner, hand, **memory):
    def close(found, expected):
        assert expected.abs().sum() > 0
        torch.testing.assert_close(found, expected, rtol=1e-9, atol=0)

    close(learner.network.backbone[1].weight.detach(), hand.W)
    close(learner.network.heads[-1].weight.detach(), hand.H)
    for name, expected in memory.items():
        close(learner.memory["1.weight" if name == "importance" else f"{name}.1.weight"], expected)


@pytest.mark.parametrize("clip", [100, 0.01])
def test_ewc(clip):
    learner, hand, estimates, fisher = EWC(network(), lam=300), Hand(START), [], 0
    for t, task in enumerate(TASKS):
        hand, anchor = hand.with_head(t), hand.W
        for _ in range(EPOCHS):
            hand, _ = hand.step(task, 300 * fisher * (hand.W - anchor), clip)
        estimates.append(hand.fisher(task))
        fisher = sum(estimates) / len(estimates)
        learner.learn(task, range(2), replace(WHOLE_BATCHES, max_gradient_norm=clip))
        check(learner, hand, importance=fisher)


def test_the_implicit_penalty_is_stable_where_the_explicit_one_swings():
    def drift(penalty):
        learner = EWC(network(), lam=1e9)
        learner.learn(TASKS[0], range(2), WHOLE_BATCHES)
        anchor = learner.network.backbone[1].weight.detach().clone()
        learner.learn(TASKS[1], range(2), replace(WHOLE_BATCHES, penalty=penalty))
        return (learner.network.backbone[1].weight - anchor).norm()

    assert drift("implicit") < 0.1 < 1 < drift("explicit")


def test_the_implicit_penalty():
    learner, schedule = EWC(network(), lam=3e4), replace(WHOLE_BATCHES, penalty="implicit")
    learner.learn(TASKS[0], range(2), schedule)
    anchor, pull = learner.network.backbone[1].weight.detach().clone(), RATE * 3e4
    hand, pull = Hand(anchor).with_head(1), pull * learner.memory["1.weight"]
    for _ in range(EPOCHS):
        pulled = (hand.W + pull * anchor) / (1 + pull)  # solves W′ = W − rate · λ F (W′ − W*)
        hand = replace(hand, W=pulled).moved(hand.gradients(TASKS[1]))
    learner.learn(TASKS[1], range(2), schedule)
    check(learner, hand)


def test_mas():
    learner, hand, omega = MAS(network(), lam=7), Hand(START), 0
    for t, task in enumerate(TASKS):
        hand, anchor = hand.with_head(t), hand.W
        for _ in range(EPOCHS):
            hand, _ = hand.step(task, 7 * omega * (hand.W - anchor))
        for batch in task.batches(20):
            z = hand.logits(batch)  # the gradient of ‖z‖ is z / ‖z‖
            omega = omega + hand.gradients(batch, z / z.norm(dim=1, keepdim=True))[0].abs() / SIZE
        learner.learn(task, range(2), WHOLE_BATCHES)
        check(learner, hand, importance=omega)


@pytest.mark.parametrize("clip", [100, 0.01])
def test_rwalk(clip):
    learner, hand, fisher, score = RWalk(network(), lam=7), Hand(START), 0, 0
    for t, task in enumerate(TASKS):
        hand, anchor, importance = hand.with_head(t), hand.W, fisher + score
        for _ in range(EPOCHS):
            before = hand.W
            hand, g = hand.step(task, 2 * 7 * importance * (hand.W - anchor), clip)
            delta = hand.W - before
            fisher = 0.9 * g**2 + 0.1 * fisher
            score = score - g * delta / (fisher * delta**2 / 2 + 0.01)
        score = score / 2
        learner.learn(task, range(2), replace(WHOLE_BATCHES, max_gradient_norm=clip))
        check(learner, hand, fisher=fisher, score=score)


def test_afec():
    learner, estimates, fisher = AFEC(network(), lam=300, lam_aux=50), [], 0
    hand = expansion = Hand(START)
    for t, task in enumerate(TASKS):
        hand, expansion, anchor = hand.with_head(t), expansion.with_head(t), hand.W
        for _ in range(EPOCHS):
            expansion, _ = expansion.step(task)
            towards_old = 300 * fisher * (hand.W - anchor)
            towards_new = 50 * expansion.fisher(task) * (hand.W - expansion.W)
            hand, _ = hand.step(task, towards_old + towards_new if t else 0)
        estimates.append(hand.fisher(task))
        fisher = sum(estimates) / len(estimates)
        learner.learn(task, range(2), WHOLE_BATCHES)
        check(learner, hand, importance=fisher, expansion=expansion.W)


def test_ancl():
    learner, hand, earlier, fisher = ANCL(network(), lam=30, lam_aux=5), Hand(START), [], 0

    def fisher_of_all_heads(hand, task):
        heads = [*earlier, hand]
        joined = Hand(hand.W, torch.cat([h.H for h in heads]), torch.cat([h.b for h in heads]))
        return joined.gradients(task._replace(labels=task.labels + 2 * len(earlier)))[0] ** 2

    for t, task in enumerate(TASKS):
        hand, anchor = hand.with_head(t), hand.W
        free, velocity = hand, [0, 0, 0]
        for _ in range(EPOCHS):
            parts = zip(velocity, free.gradients(task), (free.W, free.H, free.b), strict=True)
            velocity = [0.9 * v + gradient + 5e-4 * weight for v, gradient, weight in parts]
            free = free.moved(velocity)
        for _ in range(EPOCHS):
            towards_old = 30 * fisher * (hand.W - anchor)
            towards_new = 5 * fisher_of_all_heads(free, task) * (hand.W - free.W)
            hand, _ = hand.step(task, towards_old + towards_new if t else 0)
        fisher = fisher / 2 + fisher_of_all_heads(hand, task) / 2
        earlier.append(hand)
        learner.learn(task, range(2), WHOLE_BATCHES)
        check(learner, hand, importance=fisher)


@pytest.mark.parametrize("merge", ["mean", "mode"])
def test_imm(merge, monkeypatch):
    trusts = [START.abs() * 10.0**-t + t if merge == "mode" else 1 for t in range(3)]
    monkeypatch.setattr(imm, "sampled_fisher", lambda training: {"1.weight": trusts[training.task]})
    monkeypatch.setattr(imm, "FISHER_FLOOR", 0)
    learner, hand, kept = IMM(network(), lam=0.3, newest_weight=0.4, merge=merge), Hand(START), []
    for t, task in enumerate(TASKS):
        hand, anchor = hand.with_head(t), hand.W
        for _ in range(EPOCHS):
            hand, _ = hand.step(task, 2 * 0.3 * (hand.W - anchor) if t else 0)
        kept.append(hand.W)
        shares = [alpha * trust for alpha, trust in zip([1] * t + [0.4], trusts, strict=False)]
        merged = sum(share * W for share, W in zip(shares, kept, strict=True)) / sum(shares)
        learner.learn(task, range(2), WHOLE_BATCHES)
        check(learner, replace(hand, W=merged), latest=hand.W)


def test_imms_fisher_is_the_expectation_under_the_networks_own_labels(monkeypatch):
    monkeypatch.setattr(imm, "FISHER_BATCH", 4)
    image, model, hand = TASKS[0].images[:1], network(), Hand(START).with_head(0)
    model.add_task(range(2), generator(0, "head", 0))
    copies = Examples(image.expand(6000, -1, -1, -1), torch.zeros(6000, dtype=torch.long))
    found = imm.sampled_fisher(Training(model, copies, WHOLE_BATCHES, seed=0))["1.weight"]
    answers = [Examples(image, torch.tensor([label])) for label in range(2)]
    chances = hand.logits(answers[0]).softmax(dim=1)[0]
    exact = sum(
        p * hand.gradients(answer)[0] ** 2 for p, answer in zip(chances, answers, strict=True)
    )
    torch.testing.assert_close(found, exact / 4, rtol=0.1, atol=0)
