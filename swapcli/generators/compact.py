"""What the two compact generators share: each drafts a correction to a mesh render, which is then finished alike."""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.appearance import Appearance
from swapcli.generators.base import Generator, Look, Patch
from swapcli.generators.blend import blended
from swapcli.generators.correction import Correction
from swapcli.generators.describe import Describer
from swapcli.generators.harmonise import harmonised, with_open_mouth, with_shut_lids
from swapcli.generators.mesh import Layers, MeshGenerator
from swapcli.generators.polish import Polish
from swapcli.generators.retouch import Retouch
from swapcli.generators.sketch import Sketch, sketched


class Draft(NamedTuple):
    appearance: Appearance  # these three are for the mesh generator to draw
    targets: Crops
    look: Look
    layers: Layers  # at 128 px
    correction: Correction
    record: Tensor  # of the source, for the sketch


class CompactGenerator[Identity](Generator[Identity]):
    def __init__(self, mesh: MeshGenerator, describe: Describer, device: torch.device) -> None:
        self.mesh, self.describe = mesh, describe
        self.retouch, self.polish, self.sketch = Retouch(describe, device), Polish(device), Sketch(describe, device)

    @abstractmethod
    def draft(self, identity: Identity, targets: Crops, look: Look) -> Draft: ...

    def _harmonised(self, identity: Identity, targets: Crops, look: Look) -> Draft:
        draft = self.draft(identity, targets, look)
        correction = harmonised(draft.layers, draft.correction, self.mesh.model, targets.anonymous)
        if not targets.anonymous:  # both let a trace of the target through
            correction = self.polish(draft.layers, blended(draft.layers, correction, self.mesh.model))
        return draft._replace(correction=correction)

    def rehearse(self, identity: Identity, targets: Crops, look: Look) -> Tensor:
        """The sketch for these targets. Given as others' `rehearsed`, it spares those the recognisers."""
        draft = self._harmonised(identity, targets, look)
        return self.sketch(draft.layers, draft.correction, draft.record)

    def render(self, identity: Identity, targets: Crops, look: Look) -> Patch:
        appearance, shaved, drawn_as, layers, correction, record = self._harmonised(identity, targets, look)
        if not targets.anonymous:  # a made-up person has no likeness to win, and would only look starker
            drawn = self.sketch(layers, correction, record) if targets.rehearsed is None else targets.rehearsed
            correction = sketched(layers, correction, drawn * look.strength**1.5)
        correction = with_shut_lids(layers, with_open_mouth(layers, correction), self.mesh.model)
        return self.mesh.draw(appearance, shaved, drawn_as, correction)
