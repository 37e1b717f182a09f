"""What a run leaves on disk: its checkpoint, weights, sample grid and TensorBoard curves."""

import pickle
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from filelock import FileLock, Timeout
from torch import distributed
from torch.utils.tensorboard import SummaryWriter
from torchvision.utils import make_grid

from swapcli.errors import SwapError, UsageError
from swapcli.faces.crops import as_pixels
from swapcli.files import whole_file
from swapcli.media.picture import Picture, write_picture
from swapcli.progress import log
from swapcli.training.recipe import Tensors
from swapcli.training.trainer import Trainer
from swapcli.weights.store import Card, Weights, save_weights

CHECKPOINT_FORMAT = 1


class RunFolder(ExitStack):
    """Entering it restores the trainer from the checkpoint. Only the process that `writes` touches the disk."""

    def __init__(self, folder: Path, trainer: Trainer, batch: int, start: Weights | None, writes: bool) -> None:
        super().__init__()
        self.folder, self.trainer, self.start, self.writes = folder, trainer, start, writes
        self.weights, self.checkpoint = folder / "weights.safetensors", folder / "checkpoint.pt"
        recipe, settings = trainer.recipe, trainer.recipe.settings
        # Everything that must be the same for the run to go on. It is stored in the weights, so it holds no path.
        self.record: dict[str, Any] = {
            "model": settings.model,
            "preset": settings.preset,
            "data": f"{len(recipe.faces)} faces, {recipe.faces.fingerprint}",
            "batch": batch,
            "rate": trainer.rate,
            "seed": settings.seed,
            "init": start and start.sha256,
            **recipe.trained_against,
        }

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            if self.writes:
                self.folder.mkdir(parents=True, exist_ok=True)
                try:
                    opened.enter_context(FileLock(self.folder / ".lock", timeout=0))
                except Timeout as error:
                    raise SwapError(f"{self.folder}: another run is training there") from error
                for draft in self.folder.glob(".swapcli-*"):  # left by a kill in the middle of a save
                    draft.unlink()
            self._resume()
            if self.writes:
                self.board = opened.enter_context(SummaryWriter(self.folder, purge_step=self.trainer.step + 1))
            self.push(opened.pop_all())
        return self

    def _resume(self) -> None:
        found: list[Any] = [self._read_checkpoint() if self.writes else None]
        if distributed.is_initialized():  # other machines need not see the folder
            distributed.broadcast_object_list(found)
        if not (state := found[0]):
            return
        for name, value in self.record.items():
            if (before := state["record"].get(name)) != value:
                raise UsageError(f"{self.folder} was trained with {name} = {before}, not {value}; choose another -o")
        self.trainer.restore(state)
        log.info(f"Resuming at step {self.trainer.step}.")

    def _read_checkpoint(self) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            if self.weights.exists():
                raise UsageError(f"{self.weights} exists without its checkpoint; pass it to --init, with another -o")
            return None
        try:
            state = torch.load(self.checkpoint, "cpu", weights_only=True)
            newer = state["format"] > CHECKPOINT_FORMAT
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, TypeError) as error:
            raise SwapError(f"{self.checkpoint}: damaged, or not a swapcli checkpoint of plain tensors") from error
        if newer:
            raise SwapError(f"{self.checkpoint}: saved by a newer swapcli; upgrade to go on")
        return state

    def log(self, losses: dict[str, float]) -> None:
        if self.writes:
            for name, value in losses.items():
                self.board.add_scalar(f"loss/{name}", value, self.trainer.step)

    def save(self, batch: Tensors, last: bool) -> None:
        if not self.writes:
            return
        if not all(weight.isfinite().all() for weight in self.trainer.phases.parameters()):
            raise SwapError(f"the weights are not finite at step {self.trainer.step}; the last checkpoint is kept")
        with whole_file(self.checkpoint) as draft, draft.open("wb") as file:
            try:
                torch.save({"format": CHECKPOINT_FORMAT, "record": self.record, **self.trainer.state()}, file)
            except RuntimeError as error:  # torch buries a full disk under a complaint of its own
                raise error.__context__ or error from None
        self.save_weights(last)
        with torch.no_grad():
            rows = [F.interpolate(row[:8].float(), 160, mode="bilinear") for row in self.trainer.recipe.pictures(batch)]
        grid = as_pixels(make_grid(torch.cat(rows), len(rows[0])))
        self.board.add_image("synthetic samples", grid, self.trainer.step, dataformats="HWC")
        write_picture(Picture(grid), self.folder / "samples.jpg")

    def save_weights(self, last: bool) -> None:
        if not self.writes:
            return
        recipe, step = self.trainer.recipe, self.trainer.step
        fixed = {"batch": recipe.plan.batch, "rate": recipe.plan.rate, **recipe.plan.loss_networks}
        departures = {name: self.record[name] for name in fixed if self.record[name] != fixed[name]}
        record = self.record | {"steps": step, "samples": step * self.record["batch"], "departures": departures}
        earlier = self.start.card.training if self.start else []
        card = Card(recipe.settings.model, recipe.settings.preset, [*earlier, record])
        weights = self.trainer.average.state_dict()
        save_weights(self.weights, recipe.finished(weights) if last else weights, card)
