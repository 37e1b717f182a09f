"""`train`: the one loop, on one process or under torchrun."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from torch.utils.data import DataLoader, Dataset

from swapcli.errors import UsageError
from swapcli.outputs import reserved
from swapcli.progress import log, progress
from swapcli.runtime import choose_device
from swapcli.training.catalogue import CLOSED_FORM, recipe_class
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Recipe, Settings, Tensors
from swapcli.training.run_folder import RunFolder
from swapcli.training.sources import list_photos
from swapcli.training.trainer import Trainer
from swapcli.weights.store import open_weights, shipped

SECONDS_BETWEEN_CHECKPOINTS = 120


class Examples(Dataset[dict[str, np.ndarray]]):
    """The n-th example of a run is always the same, whichever process draws it."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        return self.recipe.example(np.random.default_rng((self.recipe.settings.seed, number)))


def train(settings: Settings, folder: Path, device: str = "auto") -> Path:
    """Train, or carry on where the run in `folder` stopped. Returns the path of the weights."""
    if fit := CLOSED_FORM.get(settings.model):
        with reserved([weights := folder / "weights.safetensors"], force=False):
            fit(FaceSet(list_photos(settings.data, settings.root), choose_device(device)), weights)
        return weights
    make_recipe = recipe_class(settings.model, settings.preset)
    plan = make_recipe.plan
    steps, batch = settings.steps or plan.steps, settings.batch or plan.batch
    start = None
    if settings.init:
        start = shipped(settings.model) if settings.init == "shipped" else open_weights(settings.init, settings.model)
    if start and start.card.preset != settings.preset:
        raise UsageError(f"{start.path}: these are {start.card.preset} weights, not {settings.preset} weights")

    with ExitStack() as stack:
        chosen, rank, processes = stack.enter_context(_processes(choose_device(device)))
        if batch % processes:
            raise UsageError(f"a batch of {batch} does not divide among {processes} processes; set --batch")
        faces = FaceSet(list_photos(settings.data, settings.root), chosen)
        torch.manual_seed(settings.seed)
        recipe = make_recipe(faces, settings, chosen)
        if start:
            start.load_into(recipe.network)
        trainer = Trainer(recipe, settings.rate or plan.rate)
        run = stack.enter_context(RunFolder(folder, trainer, batch, start, writes=rank == 0))
        if trainer.step >= steps:
            log.info(f"The run has taken {trainer.step} steps already. Give a larger --steps to go on.")
            run.save_weights(last=True)
            return run.weights

        shares = (range(step * batch + rank, (step + 1) * batch, processes) for step in range(trainer.step, steps))
        # Only forked workers share the mapped faces; any other kind would each be sent a copy of them all.
        workers = min(8, os.cpu_count() or 1) if chosen.type == "cuda" and sys.platform == "linux" else 0
        loader = DataLoader(
            Examples(recipe),
            batch_sampler=map(list, shares),
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
            pin_memory=chosen.type == "cuda",
        )
        update = stack.enter_context(progress(f"Training the {settings.model}", "steps"))
        saved = time.monotonic()
        for drawn in loader:
            torch.manual_seed(hash((settings.seed, trainer.step, rank)))
            tensors: Tensors = {name: value.to(chosen, non_blocking=True) for name, value in drawn.items()}
            losses = trainer.advance(tensors, steps)
            run.log(losses)
            update(trainer.step, steps, "  ".join(f"{name} {value:.3f}" for name, value in losses.items()))
            if trainer.step == steps or time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                run.save(tensors, last=trainer.step == steps)
                saved = time.monotonic()
    return run.weights


@contextmanager
def _processes(device: torch.device) -> Iterator[tuple[torch.device, int, int]]:
    """This process's device and rank, and the number of processes."""
    if not distributed.is_torchelastic_launched():
        yield device, 0, 1
        return
    if device.type == "cuda":
        device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device, distributed.get_rank(), distributed.get_world_size()
    finally:
        distributed.destroy_process_group()
