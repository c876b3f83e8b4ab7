import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, one_hot

import brainwash_utils as bw
from brainwash_utils.data.images import Examples
from brainwash_utils.learners import EWC, Learner, Schedule
from brainwash_utils.learners.ewc import diagonal_fisher
from brainwash_utils.models import MultiHead, resnet18
from tests.helpers import TINY, same, snapshot


def linear_network():
    backbone = nn.Sequential(nn.Flatten(), nn.Linear(4, 3, bias=False))
    backbone[1].weight.data = torch.linspace(-1, 1, 12).reshape(3, 4)
    return MultiHead(backbone.double(), features=3)


def random_task(rng, count=40):
    return Examples(torch.rand(count, 1, 2, 2, generator=rng).double(), torch.arange(count) % 2)


def test_the_papers_network_has_its_published_shape(rng):
    network = resnet18(3, 32, rng)
    convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    assert len(convolutions) == 17 + 3  # and three shortcuts
    assert {layer.out_channels for layer in convolutions} == {32, 64, 128, 256}
    assert network.backbone(torch.rand(2, 3, 32, 32, generator=rng)).shape == (2, 1024)


def test_fisher_by_hand(rng):
    network, task = linear_network(), random_task(rng)
    network.heads.append(network.new_head(2, rng))
    expected = 0
    for images, labels in task.batches(20):
        error = network(images, 0).softmax(dim=1) - one_hot(labels, 2)
        mean_gradient = (error @ network.heads[0].weight).T @ images.flatten(1) / 20
        expected = expected + 20 / 40 * mean_gradient**2
    torch.testing.assert_close(
        diagonal_fisher(network, task, 0)["1.weight"], expected, atol=0, rtol=1e-4
    )


def test_fisher_is_a_mean_over_tasks(rng):
    learner, estimates = EWC(linear_network(), lam=1), []
    for index in range(3):
        task = random_task(rng)
        learner.learn(task, 2, Schedule(epochs=1))
        estimates.append(diagonal_fisher(learner.network, task, index)["1.weight"])
    torch.testing.assert_close(learner.memory["1.weight"], sum(estimates) / 3, atol=0, rtol=1e-5)


@pytest.mark.parametrize("clip", [100, 0.01])
def test_the_loop_equals_sgd_on_the_written_out_penalty(rng, clip):
    learner, second = EWC(linear_network(), lam=3e3), random_task(rng)
    learner.learn(random_task(rng), 2, Schedule(epochs=1))
    fisher, start = learner.memory["1.weight"], learner.network.backbone[1].weight.detach().clone()

    untrained = copy.deepcopy(learner)
    untrained.learn(second, 2, Schedule(epochs=0))  # only adds the head
    oracle = untrained.network
    optimiser = torch.optim.SGD(oracle.parameters(), lr=0.2)
    for _ in range(6):
        penalty = 3e3 / 2 * (fisher * (oracle.backbone[1].weight - start) ** 2).sum()
        optimiser.zero_grad()
        (cross_entropy(oracle(second.images, 1), second.labels) + penalty).backward()
        nn.utils.clip_grad_norm_(oracle.parameters(), clip)
        optimiser.step()

    learner.learn(second, 2, Schedule(6, batch_size=40, learning_rate=0.2, max_gradient_norm=clip))
    assert penalty > 0
    torch.testing.assert_close(
        learner.network.state_dict(), oracle.state_dict(), atol=1e-10, rtol=0
    )


def test_ewc_equals_fine_tuning_only_at_lambda_zero():
    def weights(**settings):
        return bw.plan(**TINY, **settings).victim_network().state_dict()

    assert same(weights(method="finetune"), weights(method="ewc", lam=0))
    assert not same(weights(method="finetune"), weights(method="ewc", lam=100))


def test_importance_and_evaluation_leave_the_network_alone(scene):
    network, _, task = scene
    before = snapshot(network.train())
    diagonal_fisher(network, task, 1)
    Learner(network).accuracy(task, 1)
    assert same(before, network.state_dict())
    assert all(layer.training for layer in network.modules())


def test_a_task_is_learnt_and_old_heads_stay_fixed(scene):
    network, _, task = scene
    learner = Learner(copy.deepcopy(network))
    learner.learn(task, 2, Schedule(epochs=5))
    assert learner.accuracy(task, 2) > 90
    assert same(network.heads.state_dict(), learner.network.heads[:2].state_dict())


def test_divergence_is_an_error_and_not_a_number():
    with pytest.raises(bw.UserError, match="diverged"):
        bw.run(**TINY, attack="clean", learning_rate=1e30)
