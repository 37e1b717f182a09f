"""ImageNet features, for perceptual distances and losses."""

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from swapcli.errors import SwapError
from swapcli.networks.vgg import Vgg19, imagenet_input
from swapcli.weights.manifest import fetch


class ResNetFeatures(nn.Module):
    """RGB in [-1, 1] to the outputs of ResNet-18's stem and of its first `blocks` of eight."""

    def __init__(self, blocks: int) -> None:
        from torchvision.models import resnet18

        super().__init__()
        network = resnet18()
        network.load_state_dict(load_file(fetch("resnet18")))
        residual = [*network.layer1, *network.layer2, *network.layer3, *network.layer4]
        stem = nn.Sequential(network.conv1, network.bn1, nn.ReLU(), network.maxpool)
        self.stages = nn.ModuleList([stem, *residual[:blocks]])
        self.eval().requires_grad_(False)

    def forward(self, image: Tensor) -> list[Tensor]:
        x = imagenet_input(image)
        return [x := stage(x) for stage in self.stages]


def feature_distance(first: list[Tensor], second: list[Tensor]) -> Tensor:
    """(B,): squared distance between unit feature vectors, averaged over places and layers, as in unweighted LPIPS."""
    layers = zip(first, second, strict=True)
    return torch.stack(
        [(F.normalize(a, eps=1e-3) - F.normalize(b, eps=1e-3)).square().sum(1).mean((1, 2)) for a, b in layers]
    ).mean(0)


def load_imagenet_weights(network: Vgg19) -> None:
    from huggingface_hub import hf_hub_download

    try:
        tensors = load_file(hf_hub_download("timm/vgg19.tv_in1k", "model.safetensors"))
    except Exception as error:
        raise SwapError(
            f"could not download timm/vgg19.tv_in1k from Hugging Face ({type(error).__name__}). "
            "Copy it into your Hugging Face cache, or depart from the paper with --perceptual untrained"
        ) from error
    network.load_state_dict({name: tensors[name] for name in network.state_dict()})
