"""One optimiser step for any recipe, and the state that a checkpoint holds."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from swapcli.errors import SwapError
from swapcli.runtime import autocast, half_precision
from swapcli.training.recipe import Recipe, Tensors


class _Phase(nn.Module):
    """A recipe's method with the modules that it trains, in the form that DistributedDataParallel wraps."""

    def __init__(self, method: Callable[[Tensors], Tensors], *modules: nn.Module) -> None:
        super().__init__()
        self.method, self.trained = method, nn.ModuleList(modules)

    def forward(self, batch: Tensors) -> Tensors:
        return self.method(batch)


class Trainer:
    def __init__(self, recipe: Recipe, rate: float) -> None:
        self.recipe, self.rate, self.step = recipe, rate, 0
        self.phases = nn.ModuleDict({"network": _Phase(recipe.forward, recipe.network, recipe.helpers)})
        if recipe.critic is not None:
            self.phases["critic"] = _Phase(recipe.critic_losses, recipe.critic)
        self.phases.to(recipe.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimisers = {name: recipe.optimisers(phase, rate) for name, phase in self.phases.items()}
        shared = distributed.is_initialized()
        self.run = {name: DistributedDataParallel(phase) if shared else phase for name, phase in self.phases.items()}
        self.average = copy.deepcopy(recipe.network).requires_grad_(False)
        self.scaler = torch.GradScaler(recipe.device.type, enabled=half_precision(recipe.device) == torch.float16)

    def advance(self, batch: Tensors, last_step: int) -> dict[str, float]:
        """Update the critic, then the network. The network's outputs are added to `batch`."""
        recipe, rate = self.recipe, self.rate
        losses: dict[str, float] = {}
        if recipe.plan.anneal:
            rate *= min((self.step + 1) / 50, 1, (last_step - self.step) / (0.4 * last_step))
        with autocast(recipe.device, training=True):
            batch |= self.run["network"](batch)
        if recipe.critic is not None:
            self.phases["critic"].requires_grad_(True)
            with autocast(recipe.device, training=True):
                terms = self.run["critic"]({name: value.detach() for name, value in batch.items()})
            losses |= self._descend("critic", terms, rate)
            self.phases["critic"].requires_grad_(False)
        with autocast(recipe.device, training=True):
            terms = recipe.losses(batch)
        losses |= self._descend("network", terms, rate)
        self.scaler.update()
        self.step += 1
        self._update_average()
        return losses

    def _descend(self, phase: str, terms: Tensors, rate: float) -> dict[str, float]:
        values = torch.stack([term.float() for term in terms.values()])
        shown = values.detach().clone()
        if distributed.is_initialized():  # so that every process stops at the same bad step
            distributed.all_reduce(shown.div_(distributed.get_world_size()))
        if broken := [name for name, value in zip(terms, shown, strict=True) if not value.isfinite()]:
            raise SwapError(f"the {broken[0]} loss is not finite at step {self.step + 1}; the last checkpoint is kept")
        self.scaler.scale(values.sum()).backward()
        for optimiser in self.optimisers[phase]:
            for group in optimiser.param_groups:
                group["lr"] = rate
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        return dict(zip(terms, shown.tolist(), strict=True))

    @torch.no_grad()
    def _update_average(self) -> None:
        decay = min(self.recipe.plan.average, self.step / (self.step + 9))
        current = self.recipe.network.state_dict().values()
        for mean, value in zip(self.average.state_dict().values(), current, strict=True):
            mean.copy_(mean.lerp(value, 1 - decay) if mean.is_floating_point() else value)

    def _stateful(self) -> list[Any]:
        return [self.phases, self.average, self.scaler, *(each for group in self.optimisers.values() for each in group)]

    def state(self) -> dict[str, Any]:
        return {"step": self.step, "parts": [part.state_dict() for part in self._stateful()]}

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        for part, saved in zip(self._stateful(), state["parts"], strict=True):
            if saved:  # the scaler's is empty after a run on the CPU
                part.load_state_dict(saved)
