"""What is to be done in each frame: which faces are swapped, and which are only hidden."""

from dataclasses import dataclass, field

import numpy as np

from swapcli.faces.mesh import Face
from swapcli.faces.steady import REACH
from swapcli.pipeline.video.cast import Role
from swapcli.pipeline.video.survey import Survey
from swapcli.relay import Relay

BRIDGED_SECONDS = 0.5  # a lost face is carried across a gap this long
HIDDEN_SECONDS = 2.0  # when anonymising, its path is blurred across one this long
FRINGE_SECONDS = 0.3  # ...and so is its place, for this long before it is found and after it is lost
_WELL_SEEN = 3.0  # mesh logit


@dataclass
class Cue:
    """One person's part in a few frames."""

    role: Role | None  # None for something that only may be a face
    swap: list[int] = field(default_factory=list)
    meshes: dict[int, np.ndarray] = field(default_factory=dict)  # of those frames, and of others in the same shot
    motions: dict[int, np.ndarray] = field(default_factory=dict)
    hide: dict[int, np.ndarray] = field(default_factory=dict)  # boxes
    relay: Relay = field(default_factory=Relay)

    def follow(self, earlier: list["Cue"]) -> None:
        if not self.swap or (before := self.swap[0] - 1) not in self.meshes:  # lost there, or in another shot
            return
        for cue in earlier:
            if cue.role is self.role and cue.swap[-1:] == [before]:
                self.relay.follow(cue.relay)


def cues_for(survey: Survey, roles: list[Role], frames: range, anonymous: bool, everyone: bool) -> list[Cue]:
    rate = float(survey.clip.rate)
    margin = max(REACH, round(rate * (HIDDEN_SECONDS if anonymous else BRIDGED_SECONDS))) + 1
    low, high = frames.start - margin, frames.stop + margin
    shots, cues = survey.shots(low, high), []
    for role in reversed(roles):  # the most prominent is drawn last, in front
        tracks = [track for track in role.person.tracks if track.first <= high and track.last >= low]
        for shot in {track.shot for track in tracks} & {shots[index] for index in frames}:
            seen = {
                i: face for track in tracks if track.shot == shot for i, face in survey.faces(track, low, high).items()
            }
            if seen:
                cues.append(_cue(role, seen, [index for index in frames if shots[index] == shot], rate, anonymous))
    if anonymous and everyone:
        for first, last, box in survey.doubts(frames.start, frames.stop - 1):
            cues.append(Cue(None, hide={i: box for i in frames if first <= i <= last and shots[i] == shots.get(first)}))
    return cues


def _cue(role: Role, seen: dict[int, Face], frames: list[int], rate: float, anonymous: bool) -> Cue:
    cue = Cue(role, meshes={index: face.mesh for index, face in seen.items()})
    cue.motions = {index: face.motion for index, face in seen.items() if face.motion is not None}
    for index in frames:
        before, after = (
            max((i for i in seen if i <= index), default=None),
            min((i for i in seen if i >= index), default=None),
        )
        gap, mesh = np.inf, None
        if before is not None and after is not None:
            gap, share = (after - before - 1) / rate, (index - before) / max(after - before, 1)
            mesh = seen[before].mesh * (1 - share) + seen[after].mesh * share
        nearest = min(seen, key=lambda i: abs(i - index))
        if not anonymous:
            if mesh is not None and (gap <= BRIDGED_SECONDS or after - before <= 3):  # type: ignore[operator]
                cue.swap.append(index)
                cue.meshes[index] = mesh
        elif index in seen and seen[index].logit >= _WELL_SEEN:
            cue.swap.append(index)
        elif mesh is not None and gap <= HIDDEN_SECONDS:
            cue.hide[index] = Face(mesh, 0).box
        elif abs(nearest - index) <= FRINGE_SECONDS * rate:
            cue.hide[index] = seen[nearest].box
    return cue
