"""Carrying out the cues on a few consecutive frames."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch

from swapcli.faces.align import alignment
from swapcli.faces.crops import Crops, crop_faces, crop_size
from swapcli.faces.mesh import Face
from swapcli.faces.recognise import SAME_PERSON
from swapcli.faces.steady import steady_mesh
from swapcli.generators.base import Look, Patch
from swapcli.generators.conceal import concealed
from swapcli.generators.deflicker import deflicker
from swapcli.generators.paste import paste_in_frames
from swapcli.generators.reframe import arcface_crops
from swapcli.media.video.frame import Frame
from swapcli.pipeline.models import Models
from swapcli.pipeline.sources import Sources, target_for
from swapcli.pipeline.video.cast import Role
from swapcli.pipeline.video.script import Cue
from swapcli.relay import Relay
from swapcli.resample import resized

_LARGEST_CROP = 1024


@dataclass
class Rendered:
    frames: dict[int, Frame]
    mattes: dict[int, np.ndarray]  # empty unless they were asked for
    events: list[tuple[int, int, str]] = field(default_factory=list)  # frame, person's number or 0, swapped or blurred

    def lay(self, indices: list[int], patch: Patch, matrices: list[np.ndarray], number: int, what: str) -> None:
        mattes = [self.mattes[index] for index in indices if self.mattes]
        paste_in_frames([self.frames[index] for index in indices], patch, matrices, mattes)
        self.events += [(index, number, what) for index in indices]


class Renderer:
    def __init__(self, models: Models, sources: Sources, look: Look, anonymous: bool, mattes: bool) -> None:
        self.models, self.sources, self.look, self.anonymous, self.mattes = models, sources, look, anonymous, mattes

    @torch.inference_mode()  # it spares each of a thousand small operations some bookkeeping
    def __call__(self, work: tuple[dict[int, Frame], list[Cue]]) -> Rendered:
        frames, cues = work
        mattes = {index: np.zeros(frame.planes()[0].shape, np.uint8) for index, frame in frames.items() if self.mattes}
        done = Rendered(frames, mattes)
        try:
            for cue in cues:
                if cue.role and cue.swap and self.look.strength:
                    self._swap(cue, cue.role, done)
        finally:
            for cue in cues:
                cue.relay.close()
        for cue in cues:
            for index, box in cue.hide.items():
                done.lay([index], *concealed(frames[index], box), cue.role.number if cue.role else 0, "blurred")
        return done

    def crops(self, role: Role, shots: list[tuple[Frame, Face]], size: int, relay: Relay) -> Crops:
        crops = crop_faces(shots, size, self.models.parser, relay)
        usual = torch.from_numpy(role.usual).to(self.models.device)
        return target_for(role.source, replace(crops, usual=usual, rehearsed=role.rehearsed))

    def _swap(self, cue: Cue, role: Role, done: Rendered) -> None:
        faces = {index: Face(steady_mesh(cue.meshes, cue.motions, index), 0) for index in cue.swap}
        size = min(crop_size(max(face.size for face in faces.values())), _LARGEST_CROP)
        crops = self.crops(role, [(done.frames[index], face) for index, face in faces.items()], size, cue.relay)
        patch = self.models.generator.render(self.sources.identity(role.source), crops, self.look)
        deflicker(patch, crops, cue.relay)
        done.lay(cue.swap, patch, [alignment(face.mesh) for face in faces.values()], role.number, "swapped")
        if self.anonymous and self._still_known(patch, crops, role):
            cue.hide |= {index: face.box for index, face in faces.items()}

    def _still_known(self, patch: Patch, crops: Crops, role: Role) -> bool:
        """Whether any result resembles the person as a whole. One that does taints the frames beside it."""
        result = torch.lerp(*(resized(each, min(crops.size, 160)) for each in (crops.image, patch.colour, patch.alpha)))
        likeness = (
            self.models.recogniser.embed_crops(arcface_crops(result, crops.mesh)).cpu().numpy() @ role.person.embedding
        )
        return bool(likeness.max() >= SAME_PERSON)
