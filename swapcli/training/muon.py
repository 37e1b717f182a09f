"""Muon (Jordan et al. 2024) for convolutions. torch's takes only 2D weights, in a precision that many CPUs crawl in."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from swapcli.runtime import autocast


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1, by five Newton-Schulz steps."""
    wide = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    x = wide / (wide.norm() + 1e-7)
    with autocast(matrix.device, training=True):
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x if wide is matrix else x.T


class Muon(torch.optim.Optimizer):
    """Steps are scaled to the size of AdamW's, so that one learning rate serves both."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                update = orthogonalise(weight.grad.lerp(momentum, 0.9).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5)


def muon_and_adam(module: nn.Module, rate: float, decay: float = 0.02) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers; AdamW for biases, norms, and the thin first and last layers."""
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    hidden = {weight: None for weight in weights if weight.ndim > 1 and min(weight.shape[:2]) >= 16}
    rest = [weight for weight in weights if weight not in hidden]
    return [Muon(hidden, rate, decay), torch.optim.AdamW(rest, rate, (0.9, 0.99), weight_decay=0)]
