"""The speed of a compact preset's training step, and the share of it that goes to loading data.

python benchmarks/training.py MODEL DATA [ROOT] [RECOGNIZER]
"""

import sys
import time
from pathlib import Path

from torch.utils.data import default_collate

from swapcli.runtime import choose_device
from swapcli.training.catalogue import recipe_class
from swapcli.training.dataset import FaceSet
from swapcli.training.loop import Examples
from swapcli.training.recipe import Settings
from swapcli.training.sources import list_photos
from swapcli.training.trainer import Trainer

WARM_UP, STEPS = 2, 10


def main(model: str, data: str, root: str = "data", recognizer: str | None = None) -> None:
    device, settings = choose_device(), Settings(data, model, recognizer=recognizer)
    recipe = recipe_class(model, "compact")(FaceSet(list_photos(data, Path(root)), device), settings, device)
    trainer, examples, size = Trainer(recipe, recipe.plan.rate), Examples(recipe), recipe.plan.batch
    loading = total = 0.0
    for step in range(WARM_UP + STEPS):
        start = time.perf_counter()
        batch = default_collate([examples[step * size + row] for row in range(size)])
        loaded = time.perf_counter()
        trainer.advance({name: value.to(device) for name, value in batch.items()}, recipe.plan.steps)
        if step >= WARM_UP:
            loading, total = loading + loaded - start, total + time.perf_counter() - start
    print(f"{model}: {total / STEPS:.2f} s a step of {size}, {loading / total:.0%} of it loading")


if __name__ == "__main__":
    main(*sys.argv[1:])
