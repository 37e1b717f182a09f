"""The interface that every generator has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from swapcli.errors import UsageError
from swapcli.faces.crops import Crops


@dataclass(frozen=True)
class Look:
    strength: float = 1.0  # 0 leaves the target as it is
    skin: Literal["target", "source"] = "target"  # whose skin tone stays

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise UsageError(f"--strength {self.strength}: must be from 0 to 1")
        if self.skin not in ("target", "source"):
            raise UsageError(f"--skin {self.skin}: choose target or source")


@dataclass(frozen=True)
class Patch:
    """What to paste, in the crop's frame and at its resolution."""

    colour: Tensor  # (B, 3, S, S), RGB in [0, 1]
    alpha: Tensor  # (B, 1, S, S); zero at the crop's border


class Generator[Identity](ABC):
    # Likeness rises about equally from each of these to the next: a face changes most around half strength.
    even_strengths = (0, 0.22, 0.32, 0.41, 0.5, 0.59, 0.7, 1)

    @abstractmethod
    def identify(self, photos: Sequence[Crops]) -> Identity:
        """Turn photos of one person, one crop each, into whatever `render` needs. Done once for each source."""

    @abstractmethod
    def render(self, identity: Identity, targets: Crops, look: Look) -> Patch: ...

    def correspondence(self, identity: Identity, target: Crops) -> Tensor:
        """A picture (3, H, W) of which part of the source went where."""
        raise UsageError("--show-correspondence needs --generator transformer")
