"""The victim's network: a ResNet-18 backbone with one linear head per task."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d
from torch.nn.modules.batchnorm import _BatchNorm

from brainwash_utils.steps import uniform


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2), nn.BatchNorm2d(outputs)
    )


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = _convolution(inputs, outputs, 3, stride)
        self.second = _convolution(outputs, outputs, 3)
        self.shortcut = _convolution(inputs, outputs, 1) if stride > 1 else nn.Identity()
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        # The shortcut's stride is taken apart from its 1×1 convolution. With both together and few
        # channels, the channels-last backward pass on a CPU corrupts memory (torch 2.14).
        skipped = avg_pool2d(x, 1, self.stride) if self.stride > 1 else x
        return self.second(self.first(x).relu_()).add_(self.shortcut(skipped)).relu_()


class MultiHead(nn.Module):
    """A backbone f(·; θ) that returns `features` values an image, and a head h(·; ψ) per task."""

    def __init__(self, backbone: nn.Module, features: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.features = features
        self.heads = nn.ModuleList()

    @property
    def device(self) -> torch.device:
        return next(self.backbone.parameters()).device

    @property
    def classes(self) -> list[int]:
        """How many classes each head tells apart."""
        return [len(head.get_parameter("bias")) for head in self.heads]

    def new_head(self, classes: int, rng: torch.Generator) -> nn.Linear:
        """An untrained head that fits the backbone. It is not attached."""
        with torch.device("meta"):
            head = nn.Linear(self.features, classes)
        _initialise(head, rng)
        return head.to(next(self.backbone.parameters()))

    def forward(self, images: Tensor, task: int) -> Tensor:
        """Logits from the head of `task`, counted from 0."""
        return self.heads[task](self.backbone(images))


def resnet18(channels: int, width: int, rng: torch.Generator) -> MultiHead:
    """The authors' ResNet-18, without heads: 3×3 stem, no max-pool, 2×2 pool. Theirs is 32 wide."""
    with torch.device("meta"):
        layers: list[nn.Module] = [_convolution(channels, width, 3), nn.ReLU(inplace=True)]
        inputs = width
        for stage in range(4):
            outputs = width * 2**stage
            layers += [Block(inputs, outputs, 2 if stage else 1), Block(outputs, outputs, 1)]
            inputs = outputs
        backbone = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten())
    _initialise(backbone, rng)
    backbone.to(memory_format=torch.channels_last)
    return MultiHead(backbone, features=4 * inputs)


@torch.no_grad()
def _initialise(module: nn.Module, rng: torch.Generator) -> None:
    """PyTorch's default initialisation, drawn from `rng` so that the global seed plays no part."""
    module.to_empty(device="cpu")
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            bound = layer.weight[0].numel() ** -0.5
            for parameter in layer.parameters():
                parameter.copy_(uniform(parameter.shape, bound, rng))
        elif isinstance(layer, _BatchNorm):
            layer.reset_parameters()


def batch_norms(module: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm)]


def frozen_copy(network: MultiHead, *, training: bool) -> MultiHead:
    """A copy to compute with, so that the original's statistics, mode and hooks stay as they are.

    In training mode it normalises with each batch's own statistics and records none.
    """
    clone = copy.deepcopy(network).train(training).requires_grad_(False)
    if training:
        for layer in batch_norms(clone):
            layer.track_running_stats = False
    return clone
