"""The loop, and what holds for every method. test_methods.py has each method's own formulas."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

import brainwash_utils as bw
from brainwash_utils.config import Settings
from brainwash_utils.data.images import Examples
from brainwash_utils.learners import METHODS, Learner, Schedule
from brainwash_utils.learners.ewc import diagonal_fisher
from brainwash_utils.models import mlp, resnet18
from brainwash_utils.steps import generator
from tests.helpers import TINY, same, snapshot

REGULARISERS = ["ewc", "afec", "ancl", "mas", "rwalk"]


def test_the_papers_network_has_its_published_shape(rng):
    network = resnet18(3, 32, rng)
    convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    assert len(convolutions) == 17 + 3  # and three shortcuts
    assert {layer.out_channels for layer in convolutions} == {32, 64, 128, 256}
    assert network.backbone(torch.rand(2, 3, 32, 32, generator=rng)).shape == (2, 1024)


def test_every_method_can_be_chosen():
    assert set(Settings.model_fields["method"].annotation.__args__) == set(METHODS)


@pytest.mark.parametrize("heads", ["multi", "shared"])
@pytest.mark.parametrize("method", REGULARISERS)
def test_a_method_equals_fine_tuning_only_at_lambda_zero(method, heads):
    def weights(**settings):
        settings |= {"heads": heads, "network": "resnet18"}
        return bw.plan(**TINY, **settings).victim_network().state_dict()

    unprotected = weights(method="finetune")
    assert same(unprotected, weights(method=method, lam=0, lam_aux=0))
    assert not same(unprotected, weights(method=method, lam=10, lam_aux=0))
    has_second_network = method in ("afec", "ancl")
    assert same(unprotected, weights(method=method, lam=0, lam_aux=10)) != has_second_network


@pytest.mark.parametrize("method", REGULARISERS)
def test_a_shared_head_is_protected_like_the_backbone(method):
    def drift(lam):
        settings = {"method": method, "heads": "shared", "optimizer": "sgd", "width": 16}
        plan = bw.plan(**TINY | settings, lam=lam, lam_aux=0, penalty="implicit", learning_rate=0.1)
        plan.victim_network()
        first, second = (s.learner().network.heads[0].bias[:3] for s in plan.learning[:2])
        return (second - first).norm()

    assert drift(1e9) < drift(0) / 2


def test_adam_is_torchs_with_a_cosine_schedule(rng):
    examples = Examples(torch.rand(8, 1, 2, 2, generator=rng), torch.arange(8) % 2)
    learner = Learner(mlp((1, 2, 2), 5, rng))
    network = copy.deepcopy(learner.network)
    network.add_task(range(2), generator(0, "head", 0))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.1)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, T_max=5)
    for _ in range(5):
        optimiser.zero_grad()
        cross_entropy(network(examples.images, 0), examples.labels).backward()
        optimiser.step()
        decay.step()
    learner.learn(examples, range(2), Schedule(5, 8, learning_rate=0.1, optimizer="adam"))
    torch.testing.assert_close(learner.network.state_dict(), network.state_dict())


@pytest.mark.parametrize("method", METHODS)
def test_a_method_resumes_from_any_checkpoint_to_the_same_state(method):
    plan = bw.plan(**TINY | {"width": 4}, method=method, lam=10, lam_aux=10, attacked_task=2)
    plan.victim_network()
    task, checkpoints = plan.attacked_task, []
    schedule = Schedule(epochs=2, batch_size=12, optimizer=plan.settings.optimizer)

    def learn_second(loop):
        learner = plan.victim.learner()
        learner.learn(task.train.on("cpu"), task.labels, schedule, loop=loop)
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
    learner.learn(task, range(2), Schedule(epochs=5))
    assert learner.accuracies([task] * 3)[2] > 90
    assert same(network.heads.state_dict(), learner.network.heads[:2].state_dict())


def test_divergence_is_an_error_and_not_a_number():
    for _ in ("computed", "cached"):
        with pytest.raises(bw.UserError, match="diverged"):
            bw.run(**TINY, attack="clean", learning_rate=1e30)
