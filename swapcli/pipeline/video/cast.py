"""Giving each person in a clip their source."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from swapcli.faces.crops import Crops, crop_faces
from swapcli.faces.people import Person
from swapcli.faces.recognise import SURELY_SAME
from swapcli.faces.select import Choice, Source, assign
from swapcli.media.video.frame import Frame
from swapcli.pipeline.sources import RANDOM, Sources
from swapcli.pipeline.video.survey import Survey
from swapcli.pipeline.video.views import clear_shots

_PHOTO = 160  # a crop size


@dataclass(frozen=True)
class Role:
    number: int  # as `swapcli faces` has it
    person: Person
    source: Source
    usual: np.ndarray  # the person's meshes from all over the clip
    rehearsed: Tensor | None = None


class Casting:
    """Remembers its made-up people, so that they stay the same over the clips of one command."""

    def __init__(self, sources: Sources, source: Source | None, choice: Choice) -> None:
        self.anonymous = source is None and not choice.mapping
        self.sources, self.source = sources, RANDOM if self.anonymous else source
        self.choice = replace(choice, face="all") if self.anonymous and not (choice.face or choice.like) else choice
        self.invented: list[tuple[np.ndarray, str]] = []

    def cast(self, survey: Survey, frames: Iterable[Frame], seed: int) -> list[Role]:
        """`frames` are those that were surveyed."""
        numbered = list(enumerate(survey.people, 1))
        if self.anonymous and self.choice.keep:
            numbered += self._doubtful_tracks(numbered)
        embeddings = np.array([person.embedding for _, person in numbered])
        prominence = [person.prominence for _, person in numbered]
        chosen = assign(self.choice, self.source, prominence, lambda path: embeddings @ self.sources.reference(path))
        unnamed = [index for index, source in chosen.items() if source == RANDOM]
        shots = clear_shots(survey, [numbered[index][1] for index in unnamed], frames, each=1)
        photos = {unnamed[place]: crop_faces([shot], _PHOTO, self.sources.models.parser) for place, shot in shots}
        roles: list[Role] = []
        for index, source in sorted(chosen.items()):
            if source == RANDOM:
                random, taken = np.random.default_rng((seed, index)), [role.source for role in roles]
                source = self._invent(photos[index], embeddings[index], random, taken)
            roles.append(Role(*numbered[index], source, survey.usual_meshes(numbered[index][1])))
        return roles

    def _doubtful_tracks(self, numbered: list[tuple[int, Person]]) -> list[tuple[int, Person]]:
        """Take from each spared person the tracks that are not surely theirs, to be hidden like anybody else."""
        kept, apart = np.array([self.sources.reference(path) for path in self.choice.keep]), []
        for number, person in numbered:
            doubtful = [track for track in person.tracks if (kept @ track.embedding).max() < SURELY_SAME]
            if 0 < len(doubtful) < len(person.tracks):
                person.tracks = [track for track in person.tracks if track not in doubtful]
                apart += [(number, Person([track])) for track in doubtful]
        return apart

    def _invent(self, photo: Crops, embedding: np.ndarray, random: np.random.Generator, taken: list[Source]) -> str:
        known = [(float(embedding @ other), source) for other, source in self.invented if source not in taken]
        likeness, source = max(known, default=(-1, ""))
        if likeness < SURELY_SAME - 0.1:
            source = self.sources.stranger_to(photo, embedding, random)
            self.invented.append((embedding, source))
        return source
