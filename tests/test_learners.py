"""The loop, and what holds for every method. test_methods.py has each method's own formulas."""

import copy

import pytest
import torch
from torch import nn

import brainwash_utils as bw
from brainwash_utils.config import Settings
from brainwash_utils.learners import METHODS, Learner, Schedule
from brainwash_utils.learners.ewc import diagonal_fisher
from brainwash_utils.models import resnet18
from tests.helpers import TINY, same, snapshot

REGULARISERS = pytest.mark.parametrize("method", [name for name in METHODS if name != "finetune"])


def build(method, network, **strengths):
    return METHODS[method](network, **{name: strengths[name] for name in METHODS[method].settings})


def test_the_papers_network_has_its_published_shape(rng):
    network = resnet18(3, 32, rng)
    convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    assert len(convolutions) == 17 + 3  # and three shortcuts
    assert {layer.out_channels for layer in convolutions} == {32, 64, 128, 256}
    assert network.backbone(torch.rand(2, 3, 32, 32, generator=rng)).shape == (2, 1024)


def test_every_method_can_be_chosen():
    assert set(Settings.model_fields["method"].annotation.__args__) == set(METHODS)


@REGULARISERS
def test_a_method_equals_fine_tuning_only_at_lambda_zero(method):
    def weights(**settings):
        return bw.plan(**TINY, **settings).victim_network().state_dict()

    unprotected = weights(method="finetune")
    assert same(unprotected, weights(method=method, lam=0, lam_aux=0))
    assert not same(unprotected, weights(method=method, lam=10, lam_aux=0))
    has_second_network = method in ("afec", "ancl")
    assert same(unprotected, weights(method=method, lam=0, lam_aux=10)) != has_second_network


@REGULARISERS
def test_a_method_resumes_from_any_checkpoint_to_the_same_state(method, rng):
    first, second = (task.train.on("cpu") for task in bw.plan(**TINY).tasks[:2])
    schedule, start = Schedule(epochs=2, batch_size=12), resnet18(1, 2, rng)
    learner = build(method, copy.deepcopy(start), lam=10, lam_aux=10)
    learner.learn(first, 3, schedule)
    stored, checkpoints = copy.deepcopy(learner.state_dict()), []

    def learn_second(loop):
        learner = build(method, copy.deepcopy(start), lam=10, lam_aux=10)
        learner.load_state_dict(copy.deepcopy(stored))
        learner.learn(second, 3, schedule, loop=loop)
        return learner.state_dict()

    def saving(count, state):
        for index in range(count):
            yield index
            checkpoints.append({name: tensor.clone() for name, tensor in state.items()})

    straight = learn_second(saving)
    for done, checkpoint in enumerate(checkpoints, start=1):

        def resuming(count, state, done=done, checkpoint=checkpoint):
            for name, tensor in state.items():
                tensor.copy_(checkpoint[name])
            return range(done, count)

        assert same(straight, learn_second(resuming)), f"after round {done}"
    assert len(checkpoints) >= schedule.epochs


def test_importance_and_evaluation_leave_the_network_alone(scene):
    network, _, task = scene
    before = snapshot(network.train())
    diagonal_fisher(network, task)
    Learner(network).accuracies([task, task])
    assert same(before, network.state_dict())
    assert all(layer.training for layer in network.modules())


def test_a_task_is_learnt_and_old_heads_stay_fixed(scene):
    network, _, task = scene
    learner = Learner(copy.deepcopy(network))
    learner.learn(task, 2, Schedule(epochs=5))
    assert learner.accuracies([task] * 3)[2] > 90
    assert same(network.heads.state_dict(), learner.network.heads[:2].state_dict())


def test_divergence_is_an_error_and_not_a_number():
    for _ in ("computed", "cached"):
        with pytest.raises(bw.UserError, match="diverged"):
            bw.run(**TINY, attack="clean", learning_rate=1e30)
