"""The parser learns CelebAMask-HQ's labels, under pasted occluders and the faults of real footage."""

from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.errors import UsageError
from swapcli.faces.draw import PART_COLOURS
from swapcli.media.formats import pictures_in
from swapcli.networks.parser import FACE, SIZE, Parser, Part
from swapcli.training import augment, decoys, occluders
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Plan, Recipe, Settings, Tensors, as_images

UNKNOWN = 255
GLASSES = 3
CELEBAMASK = {
    Part.SKIN: [1],
    Part.NOSE: [2],
    Part.LENS: [GLASSES],
    Part.EYE: [4, 5],
    Part.BROW: [6, 7],
    Part.MOUTH: [10],
    Part.LIPS: [11, 12],
    Part.HAIR: [13],
    Part.BODY: [8, 9, 17],
    Part.COVER: [14],
}
_FROM_CELEBAMASK = np.zeros(256, np.uint8)
for _part, _classes in CELEBAMASK.items():
    _FROM_CELEBAMASK[_classes] = _part


def glasses_in(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the glasses with the eyes behind them, and of their frame, in which some pixels are `UNKNOWN`."""
    worn, frame = labels == GLASSES, np.zeros_like(labels)
    if not worn.any():
        return frame, frame
    whole = (worn | (_FROM_CELEBAMASK[labels] == Part.EYE)).astype(np.uint8)
    whole = np.asarray(cv2.morphologyEx(whole, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)))
    depth = cv2.distanceTransform(whole, cv2.DIST_L2, 3)
    frame[worn & (depth < 7)] = UNKNOWN  # a frame is somewhere from 2 to 7 pixels thick
    frame[worn & (depth < 2.5)] = 1
    return whole, frame


def parts_from(labels: np.ndarray) -> np.ndarray:
    """Our classes. CelebAMask-HQ has one for frames and lenses together, but marks eyes only where they show."""
    parts = _FROM_CELEBAMASK[labels]
    worn = parts == Part.LENS
    if worn.any() and not (parts == Part.EYE).any():
        parts[worn] = Part.COVER
    else:
        frame = glasses_in(labels)[1]
        parts[frame == UNKNOWN], parts[frame == 1] = UNKNOWN, Part.COVER
    return parts


class LabelledRecipe(Recipe):
    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        if faces.labels is None:
            raise UsageError(f"the {settings.model} needs labels: --data must hold images/NAME.jpg and labels/NAME.png")
        self.labels = faces.labels
        self.with_glasses = np.flatnonzero([(labels == GLASSES).any() for labels in self.labels])


class ParserRecipe(LabelledRecipe):
    plan = Plan(steps=12_000, batch=16, rate=4e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.network, hands = Parser(), Path(settings.data) / "hands"
        self.hands = [occluders.key_out(path) for path in pictures_in(hands)] if hands.is_dir() else []

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        rare = len(self.with_glasses) and random.random() < 0.12
        index = random.choice(self.with_glasses) if rare else random.integers(len(self.faces))
        image, parts = self._occlude(int(index), random)
        matrix = augment.jitter(random, 0.07, squeeze=0.08)
        image = augment.warp(cv2.resize(image, (SIZE * 3 // 2,) * 2, interpolation=cv2.INTER_LINEAR), matrix, SIZE)
        parts = augment.warp(parts, matrix, SIZE, cv2.INTER_NEAREST)
        if random.random() < 0.1:  # the picture's edge cuts the face, and its last pixels repeat
            turns, edge = int(random.integers(4)), random.integers(15, 50)
            for view in (np.rot90(image, turns), np.rot90(parts, turns)):
                view[:edge] = view[edge]
        image = augment.sheen(image, random) if random.random() < 0.2 else augment.relight(image, random)
        return {"image": augment.degrade(image, random), "parts": parts}

    def _occlude(self, index: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        image, parts = np.array(self.faces.crops[index]), parts_from(self.labels[index])
        mesh, layers = (self.faces.meshes[index] + 1) * occluders.SIZE / 2, []
        if random.random() < 0.2:
            image = decoys.whiskered(image, mesh, parts == Part.SKIN, random)
        if random.random() < 0.12:
            image = decoys.under_a_brim(image, mesh, random)
        if index not in self.with_glasses and random.random() < 0.22:
            frames, lenses = occluders.glasses(mesh, random)
            dark = random.random() < 0.15
            tint = (random.uniform(0.05, 0.3) if dark else random.uniform(0.8, 1.05)) + random.normal(0, 0.02, 3)
            image[lenses > 0] = np.clip(image[lenses > 0] * tint + random.uniform(0, 15), 0, 255)
            behind = (lenses > 0) & (dark | np.isin(parts, (Part.SKIN, Part.NOSE)))
            parts[behind] = Part.COVER if dark else Part.LENS
            # A wire would fall between the labels' pixels.
            parts[cv2.dilate(frames[1], np.ones((2, 2), np.uint8)) > 90] = Part.COVER
            layers.append(frames)
        skin = np.array(cv2.mean(image, (parts == Part.SKIN).astype(np.uint8))[:3])
        if self.hands and random.random() < 0.4:
            hand = occluders.hand(self.hands[random.integers(len(self.hands))], skin, random)
            layers.append(occluders.in_motion(hand, random) if random.random() < 0.35 else hand)
        if random.random() < 0.55:
            layers.append(occluders.thing(self.faces.crops[random.integers(len(self.faces))], skin, random))
        for layer in layers:
            image = occluders.cover(image, layer, random)
            parts[layer[1] > 100] = Part.COVER
        return image, parts

    def forward(self, batch: Tensors) -> Tensors:
        return {"logits": self.network(as_images(batch["image"]))}

    def losses(self, batch: Tensors) -> Tensors:
        parts = batch["parts"].long()
        log_chances = batch["logits"].float().contiguous().log_softmax(1)
        # What swaps depend on is face against not face, so that gets a term of its own.
        face = log_chances[:, FACE].exp().sum(1).clamp(1e-5, 1 - 1e-5)
        is_face = ((parts >= FACE.start) & (parts < FACE.stop)).float()
        weight = (parts != UNKNOWN) * (1 + 0.4 * (parts == Part.COVER))
        return {
            "parts": F.nll_loss(log_chances, parts, ignore_index=UNKNOWN),
            "face": -5 * (weight * (is_face * face + (1 - is_face) * (1 - face)).log()).mean(),
        }

    def pictures(self, batch: Tensors) -> list[Tensor]:
        palette = torch.tensor(PART_COLOURS, device=self.device)
        known = batch["parts"].long().clamp_max(len(Part) - 1)
        return [as_images(rows) for rows in (batch["image"], palette[known], palette[batch["logits"].argmax(1)])]
