"""Trying each role on a few frames before the clip is rendered. What is settled once is cheap, and cannot flicker."""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.people import Person
from swapcli.generators.compact import CompactGenerator
from swapcli.generators.correction import SIZE
from swapcli.media.video.frame import Frame
from swapcli.pipeline.sources import seed_of
from swapcli.pipeline.video.cast import Role
from swapcli.pipeline.video.render import Renderer
from swapcli.pipeline.video.survey import Survey
from swapcli.pipeline.video.views import clear_shots
from swapcli.relay import Relay
from swapcli.runtime import in_parallel

_TRIES = 3


def rehearsed(roles: list[Role], survey: Survey, frames: Iterable[Frame], renderer: Renderer) -> list[Role]:
    """`frames` are those that were surveyed. Made-up people need no rehearsal, since they are not sketched."""
    generator = renderer.models.generator
    if not isinstance(generator, CompactGenerator):
        return roles
    real = [role for role in roles if seed_of(role.source) is None]
    shots = clear_shots(survey, [role.person for role in real], frames, _TRIES)
    samples = ((real[place], renderer.crops(real[place], [shot], SIZE, Relay())) for place, shot in shots)

    def rehearse(sample: tuple[Role, Crops]) -> tuple[Person, Tensor]:
        role, crops = sample
        return role.person, generator.rehearse(renderer.sources.identity(role.source), crops, renderer.look)

    tries: dict[Person, list[Tensor]] = {role.person: [] for role in real}
    for person, drawn in in_parallel(rehearse, samples):
        tries[person].append(drawn)
    settled = {person: torch.stack(own).mean(0) for person, own in tries.items()}
    return [replace(role, rehearsed=settled.get(role.person)) for role in roles]
