"""Trying each role on a few frames before the clip is rendered. What is settled once is cheap, and cannot flicker."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.mesh import Face
from swapcli.faces.people import Person
from swapcli.generators.compact import CompactGenerator
from swapcli.generators.correction import SIZE
from swapcli.media.video.frame import Frame
from swapcli.pipeline.video.cast import Role
from swapcli.pipeline.video.render import Renderer
from swapcli.pipeline.video.survey import Survey
from swapcli.runtime import in_parallel

_STRETCHES, _STRETCH = 3, 30  # frames. They are read without seeking, which is not exact in every format


def _clear_views(survey: Survey, person: Person) -> dict[int, Face]:
    """The clearest of each stretch at the start of their main appearance."""
    track = max(person.tracks, key=lambda track: track.size)
    starts = range(track.first, track.first + _STRETCHES * _STRETCH, _STRETCH)
    stretches = (survey.faces(track, start, start + _STRETCH - 1) for start in starts)
    return dict(max(faces.items(), key=lambda seen: seen[1].logit) for faces in stretches if faces)


def rehearsed(roles: list[Role], survey: Survey, frames: Iterable[Frame], renderer: Renderer) -> list[Role]:
    """`frames` are those that were surveyed."""
    generator = renderer.models.generator
    if not (roles and isinstance(generator, CompactGenerator)):
        return roles
    views = [_clear_views(survey, role.person) for role in roles]

    def samples() -> Iterator[tuple[int, Crops]]:
        for index, frame in enumerate(islice(frames, max(map(max, views)) + 1)):
            for place, faces in enumerate(views):
                if index in faces:
                    yield place, renderer.crops(roles[place], [(frame, faces[index])], SIZE)

    def rehearse(sample: tuple[int, Crops]) -> tuple[int, Tensor]:
        place, crops = sample
        return place, generator.rehearse(renderer.sources.identity(roles[place].source), crops, renderer.look)

    tries: list[list[Tensor]] = [[] for _ in roles]
    for place, drawn in in_parallel(rehearse, samples()):
        tries[place].append(drawn)
    return [replace(role, rehearsed=torch.stack(own).mean(0)) for role, own in zip(roles, tries, strict=True)]
