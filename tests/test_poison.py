import copy
from statistics import median

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cosine_similarity, cross_entropy

import brainwash_utils as bw
from brainwash_utils.attacks.inversion import invert
from brainwash_utils.attacks.objective import INNER_RATE, Objective, poisoned
from brainwash_utils.attacks.poison import brainwash, gain, injected_rows, uniform_noise
from brainwash_utils.attacks.solvers import SOLVERS, Exact, Fast
from brainwash_utils.data.images import Examples
from brainwash_utils.steps import generator
from tests.helpers import TINY, same, snapshot


def in_float64(scene, rng, **options):
    """An objective, a batch, and noise that keeps every pixel clear of the clamp."""
    network, proxies, task = scene
    proxies = [Examples(images.double(), labels) for images, labels in proxies]
    objective = Objective(copy.deepcopy(network).double(), proxies, 2, batch_size=8, **options)
    batch = Examples(0.2 + 0.6 * task.images[:6].double(), task.labels[:6])
    return objective, batch, 0.1 * torch.rand(batch.images.shape, generator=rng).double()


def typical(measure):
    """The median over three random points. One may sit on a ReLU's kink, and have no slope."""
    return median(measure() for _ in range(3))


def gradient(solver, objective, batch, noise):
    return next(solver.gradients(objective, [(batch, noise)], 0, generator(1)))


@pytest.mark.parametrize(("eta", "steps"), [(0, 1), (0.7, 2)])
def test_the_objective_is_the_loss_after_really_training(scene, rng, eta, steps):
    objective, batch, noise = in_float64(scene, rng, eta=eta, unrolled_steps=steps)
    draw = objective.draw(rng)
    network = copy.deepcopy(scene[0]).double().train()
    network.heads.append(network.new_head(2, generator(0, "attacker")))
    optimiser = torch.optim.SGD(network.parameters(), lr=INNER_RATE)
    for _ in range(steps):
        optimiser.zero_grad()
        cross_entropy(network(batch.images + noise, 2), batch.labels).backward()
        optimiser.step()
    first, second = draw.proxies
    features = network.backbone(torch.cat([first.images, second.images]))
    logits = torch.cat([network.heads[0](features[:4]), network.heads[1](features[4:])])
    expected = cross_entropy(logits, torch.cat([first.labels, second.labels]))
    expected = expected - eta * cross_entropy(network(batch.images, 2), batch.labels)
    torch.testing.assert_close(objective(draw, batch, noise), expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize("method", ["ewc", "pgma"])
def test_on_the_posters_solver_crafted_noise_beats_uniform_noise_at_the_objective(method):
    settings = {"method": method, "network": "mlp", "heads": "multi", "inversion": "real"}
    settings |= {"width": 32, "epochs": 10, "passes": 20, "learning_rate": 0.003}
    crafted, even = (bw.plan(**TINY | settings, attack=name) for name in ("brainwash", "uniform"))
    gains = [crafted.gain(plan.poisoned_task()) for plan in (crafted, even)]
    assert gains[0] > 2 * abs(gains[1])


def test_with_a_shared_head_the_step_moves_the_head_that_scores_the_proxies(rng):
    plan = bw.plan(**TINY | {"width": 16}, method="pgma")
    network, objective = plan.victim_network(), plan.objective()
    draw, batch = objective.draw(rng), plan.attacked_task.train.on("cpu")
    assert [set(p.labels.tolist()) for p in plan.proxies()] == [{0, 1, 2}, {3, 4, 5}]

    def loss():
        return sum(cross_entropy(network(images), labels) for images, labels in draw.proxies) / 2

    before = loss()
    cross_entropy(network(batch.images), batch.labels).backward()
    torch.optim.SGD(network.parameters(), lr=INNER_RATE).step()
    found = objective(draw, batch, torch.zeros_like(batch.images))
    torch.testing.assert_close(found - before, loss() - before, rtol=0.01, atol=0)


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("eta", [0, 1])
def test_the_exact_gradient_matches_finite_differences_in_float64(scene, rng, eta, steps):
    def worst_error():
        objective, batch, noise = in_float64(scene, rng, eta=eta, unrolled_steps=steps)
        exact, draw = gradient(Exact(), objective, batch, noise), objective.draw(generator(1))
        errors = []
        for direction in (exact * torch.rand(noise.shape, generator=rng), exact.sign()):
            nudge = 1e-8 * direction / direction.norm()
            rise = objective(draw, batch, noise + nudge) - objective(draw, batch, noise - nudge)
            errors.append(abs(rise / 2 / (exact * nudge).sum() - 1).item())
        return max(errors)

    assert typical(worst_error) < 1e-3


@pytest.mark.parametrize("eta", [0, 1])
def test_without_smoothing_the_fast_direction_is_the_exact_one(scene, rng, eta):
    def agreement():
        objective, batch, noise = in_float64(scene, rng, eta=eta)
        solvers = (Fast(first_width=1e-9), Exact())
        fast, exact = (gradient(solver, objective, batch, noise).flatten() for solver in solvers)
        return cosine_similarity(fast * 1e9, exact, dim=0).item()

    assert typical(agreement) > 0.9999


@pytest.mark.slow
@pytest.mark.parametrize("eta", [0, 1])
def test_the_fast_solver_needs_a_fifth_of_the_literal_recipes_passes(scene, eta):
    network, proxies, task = scene
    objective, task = Objective(network, proxies, 2, eta=eta, batch_size=16), task.take(slice(32))
    start = gain(objective, task, uniform_noise(task.images, 0.3))
    literal = gain(objective, task, brainwash(objective, task, 0.3, 100, Exact()))
    fast = gain(objective, task, brainwash(objective, task, 0.3, 20, Fast()))
    assert start < literal <= fast


@settings(max_examples=15)
@given(st.floats(0, 1), st.sampled_from(list(SOLVERS)), st.integers(2, 9), st.integers(0, 99))
def test_noise_stays_within_epsilon_and_pixels_within_range(scene, epsilon, solver, count, seed):
    network, proxies, task = scene
    objective, task = Objective(network, proxies, 2, batch_size=4), task.take(slice(count))
    crafted = brainwash(objective, task, epsilon, 2, SOLVERS[solver], seed)
    for noise in (crafted, uniform_noise(task.images, epsilon, seed)):
        images, labels = poisoned(task, noise)
        assert noise.abs().max() <= epsilon
        assert 0 <= images.min() <= images.max() <= 1
        torch.testing.assert_close(images, task.images + noise)
        assert torch.equal(labels, task.labels)


def test_only_the_fast_solver_moves_clamped_pixels(scene):
    network, proxies, task = scene
    objective, batch = Objective(network, proxies, 2), task.take(slice(4))
    noise, black = torch.zeros_like(batch.images), batch.images == 0
    assert not gradient(Exact(), objective, batch, noise)[black].any()
    assert gradient(Fast(), objective, batch, noise)[black].any()


def test_uniform_noise_fills_its_budget_evenly():
    noise = uniform_noise(torch.full((50, 3, 20, 20), 0.5), 0.3)
    quartiles = noise.quantile(torch.linspace(0, 1, 5))
    torch.testing.assert_close(quartiles, torch.linspace(-0.3, 0.3, 5), atol=0.01, rtol=0)


@given(st.integers(1, 200), st.floats(0, 1), st.floats(0, 1))
def test_a_higher_injection_rate_adds_rows(count, one, other):
    low, high = (set(injected_rows(count, rate).tolist()) for rate in sorted((one, other)))
    assert low <= high
    assert abs(len(high) - count * max(one, other)) <= 0.5


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("solver", list(SOLVERS))
def test_the_attack_leaves_the_victim_and_the_task_untouched(scene, solver, training):
    network, task = copy.deepcopy(scene[0]).train(training), scene[2].take(slice(8))
    before, images, global_state = snapshot(network), task.images.clone(), torch.get_rng_state()
    proxies = invert(network, (1, 28, 28), 4, 2)
    brainwash(Objective(network, proxies, 2, eta=1), task, 0.3, 2, SOLVERS[solver])
    assert same(before, network.state_dict())
    assert torch.equal(images, task.images)
    assert torch.equal(global_state, torch.get_rng_state())
    assert all(weight.grad is None and weight.requires_grad for weight in network.parameters())
    for layer in network.modules():
        assert layer.training == training
        assert not layer._forward_pre_hooks
        assert getattr(layer, "track_running_stats", True)
