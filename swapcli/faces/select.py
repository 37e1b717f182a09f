"""Whom to replace, and with which source. It works alike on a photo's faces and on a video's people."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from swapcli.errors import NoFaceError, UsageError
from swapcli.faces.recognise import SAME_PERSON, SURELY_SAME

Source = str | Path  # a photo, a folder of photos of one person, `random` or `random:SEED`


@dataclass(frozen=True)
class Choice:
    face: str | int | None = None  # `largest` (the default), `all`, or a number from `swapcli faces`
    like: Path | None = None
    mapping: Mapping[Path, Source] = field(default_factory=dict)
    keep: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if self.face not in (None, "largest", "all") and not (str(self.face).isdecimal() and int(self.face) > 0):
            raise UsageError(f"--face {self.face}: choose largest, all, or a number from `swapcli faces`")
        if self.face and self.like:
            raise UsageError("give --face or --like, not both")

    @property
    def references(self) -> list[Path]:
        return [Path(path) for path in (*self.keep, *self.mapping, *([self.like] if self.like else []))]

    @property
    def needs_every_face(self) -> bool:
        return self.face not in (None, "largest") or bool(self.references)


def assign(
    choice: Choice, source: Source | None, prominence: Sequence[float], likeness: Callable[[Path], np.ndarray]
) -> dict[int, Source]:
    """The source for each chosen candidate, by index. `likeness` gives all their cosines to a reference."""
    scores = {reference: likeness(reference) for reference in choice.references}
    best = np.max(list(scores.values()) or [np.zeros(1)], 0)

    def matches(reference: Path, least: float) -> list[int]:
        """The likeliest candidate, and any other sure one, among those who fit no other reference better."""
        own = np.where(scores[Path(reference)] == best, best, -1)
        return np.flatnonzero((own >= SURELY_SAME) | ((own == own.max()) & (own >= least))).tolist()

    def find(reference: Path) -> list[int]:
        if not (found := matches(reference, SAME_PERSON)):
            raise NoFaceError(f"no face is like {reference}")
        return found

    spared = {index for reference in choice.keep for index in matches(reference, SURELY_SAME)}
    chosen = {index: mapped for reference, mapped in choice.mapping.items() for index in find(reference)}
    rest = [index for index in range(len(prominence)) if index not in spared and index not in chosen]
    if source is None:
        picked = []
    elif choice.like:
        picked = find(choice.like)
    elif choice.face == "all":
        picked = rest
    elif choice.face in (None, "largest"):
        picked = sorted(rest, key=lambda index: -prominence[index])[:1]
    elif (number := int(choice.face)) > len(prominence):
        raise NoFaceError(f"there is no face {number}, only {len(prominence)}")
    else:
        picked = [number - 1]
    chosen |= {index: source for index in picked if index in rest and source is not None}
    if not chosen:
        raise NoFaceError("every chosen face is spared by --keep")
    return chosen
