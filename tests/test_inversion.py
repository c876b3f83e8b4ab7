import torch
from torch import nn

from brainwash_utils.attacks import inversion
from brainwash_utils.attacks.inversion import ChannelMoments, fit, image_prior, invert


def test_the_image_prior_by_hand():
    image = torch.tensor([[[0.0, 0.3, 0.3], [0.6, 0.3, 0.3]], [[0.0, 0.4, 0.4], [0.8, 0.4, 0.4]]])
    down, across, length = (0.6 + 0.8) / 6, (0.3 + 0.3 + 0.4 + 0.4) / 8, (4 * 0.5 + 1) / 6
    expected = inversion.ALPHA_TV * (down + across) + inversion.ALPHA_L2 * length
    torch.testing.assert_close(image_prior(image[None]), torch.tensor(expected), atol=1e-7, rtol=0)


def test_the_statistics_gap_by_hand():
    features = torch.tensor([[2.0, 1.0], [4.0, 7.0]]).reshape(
        2, 2, 1, 1
    )  # means 3, 4; variances 1, 9
    assert inversion.statistics_gap(nn.BatchNorm2d(2), features) == 5 + 8


def test_channel_moments_equal_var_mean_and_have_the_right_gradient(rng):
    features = torch.rand(3, 2, 4, 5, generator=rng, dtype=torch.float64)
    features = features.to(memory_format=torch.channels_last).requires_grad_()
    variance, mean = torch.var_mean(features, dim=(0, 2, 3), correction=0)
    torch.testing.assert_close(ChannelMoments.apply(features), (mean, variance))
    assert torch.autograd.gradcheck(ChannelMoments.apply, features)


def test_proxies_get_their_labels_and_the_regularisers_fit_the_statistics(scene):
    network, regularized, _ = scene
    plain = invert(network, (1, 28, 28), 16, 30, regularized=False)
    for proxies in (plain, regularized):
        assert fit(network, proxies)["accuracy (%)"] > 90
        for images, labels in proxies:
            assert 0 <= images.min() < images.max() <= 1
            assert labels.bincount().tolist() == [8, 8]
    assert fit(network, regularized)["statistics gap"] < fit(network, plain)["statistics gap"] / 2
