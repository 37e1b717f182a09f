"""Following faces from frame to frame, a short run of frames at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from swapcli.faces.align import Pixels
from swapcli.faces.detect import PRESENT, Detector, Proposal
from swapcli.faces.mesh import Face, box_overlap, window_around
from swapcli.faces.recognise import SAME_PERSON, Recogniser
from swapcli.runtime import frames_ahead

_SAME_PLACE = 0.6  # overlap at which two meshes are on one face
_PATIENCE = 10  # frames for which a lost face is looked for where it was
_ABRUPT = 0.45  # one face is never this unlike itself a frame later


@dataclass(eq=False)
class Track:
    """One face for as long as it is followed without a break."""

    number: int
    shot: int
    first: int
    last: int
    entry: np.ndarray  # its box in the first frame
    face: Face  # in the last frame
    embeddings: np.ndarray | float = 0  # their sum
    latest: np.ndarray | None = None  # the most recent of them
    frames: int = 0
    size: float = 0  # summed over the frames
    best: tuple[float, int] = (-np.inf, 0)  # the score and the frame of its clearest view

    @property
    def embedding(self) -> np.ndarray:
        return np.asarray(self.embeddings / np.linalg.norm(self.embeddings))


@dataclass
class Followed:
    faces: dict[Track, dict[int, Face]] = field(default_factory=dict)  # by frame
    doubts: list[np.ndarray] = field(default_factory=list)  # boxes that may be faces, but take no mesh


@dataclass(frozen=True)
class Detections:
    proposals: list[Proposal]
    cut_off: list[np.ndarray]  # boxes


@dataclass
class _Ahead:
    """Meshes for the coming frames, fitted in one batch on the bet that the face stays about where it is."""

    around: Face
    fits: list[Face] = field(default_factory=list)


class Tracker:
    def __init__(self, detector: Detector, recogniser: Recogniser) -> None:
        self.detector, self.recogniser = detector, recogniser
        self.live: list[Track] = []
        self.numbers, self.shot = count(), 0
        self.stride = frames_ahead(detector.mesher.engine.device)

    def cut(self) -> None:
        self.live, self.shot = [], self.shot + 1

    def follow(self, frames: Sequence[Pixels], start: int, seen: Detections) -> Followed:
        """Track through frames numbered from `start`. `seen` is what the last of them shows."""
        found = Followed({track: {} for track in self.live})
        ahead = {track: _Ahead(track.face) for track in self.live}
        for index in range(start, start + len(frames)):
            for track, face in self._step(frames[index - start :], index, ahead):
                found.faces[track][index] = track.face = face
                track.last = index
        end = start + len(frames) - 1
        self.live = [track for track in self.live if end - track.last <= _PATIENCE]

        def taken(box: np.ndarray, overlap: float = _SAME_PLACE) -> bool:
            return any(track.last == end and box_overlap(box, track.face.box) >= overlap for track in self.live)

        new = [each for each in seen.proposals if not taken(each.box)]
        for face in self.detector.confirm_closer(frames[-1], new, self.detector.confirm(frames[-1], new)):
            if not taken(face.box):
                self._begin(self._go_back(face, frames, start, found), found)
        found.doubts = [box for box in (*(each.box for each in seen.proposals), *seen.cut_off) if not taken(box, 0.3)]

        for track in [track for track, faces in found.faces.items() if faces]:
            self._recognise(track, frames, start, found)
        for track, faces in found.faces.items():
            track.frames += len(faces)
            track.size += sum(face.size for face in faces.values())
            track.best = max([track.best, *((face.logit, index) for index, face in faces.items())])
        return found

    def _step(self, frames: Sequence[Pixels], index: int, ahead: dict[Track, _Ahead]) -> list[tuple[Track, Face]]:
        """Look for each face in the first of the frames. Where two meshes meet, the one that moved less stays."""

        def look(around: Face) -> _Ahead:
            batch = frames[: self.stride]
            return _Ahead(around, self.detector.mesher.fit_each(batch, [window_around(around.mesh)] * len(batch)))

        moves = []
        for track in self.live:
            if not ahead[track].fits:
                ahead[track] = look(track.face)
            face = ahead[track].fits.pop(0)
            if face.logit > PRESENT and _moved(face, ahead[track].around) > 0.04:  # it was off-centre in its window
                ahead[track] = look(face)
                face = ahead[track].fits.pop(0)
            if face.logit > PRESENT and (moved := _moved(face, track.face)) < 0.3:
                moves.append((moved + 0.1 * (index - 1 - track.last), track, face))
        kept: list[tuple[Track, Face]] = []
        for _, track, face in sorted(moves, key=lambda move: move[0]):
            if all(_moved(face, other) > 0.15 for _, other in kept):
                kept.append((track, face))
        return kept

    def _go_back(self, face: Face, frames: Sequence[Pixels], start: int, found: Followed) -> dict[int, Face]:
        """Follow a newcomer backwards to where it first shows."""
        faces = {start + len(frames) - 1: face}
        for index in reversed(range(start, start + len(frames) - 1)):
            (earlier,) = self.detector.mesher.fit(frames[index - start], [window_around(face.mesh)], passes=2)
            others = [seen[index] for seen in found.faces.values() if index in seen]
            if (
                earlier.logit <= PRESENT
                or _moved(earlier, face) > 0.3
                or any(_moved(earlier, o) < 0.15 for o in others)
            ):
                break
            faces[index] = face = earlier
        return dict(sorted(faces.items()))

    def _begin(self, faces: dict[int, Face], found: Followed) -> Track:
        first, last = min(faces), max(faces)
        track = Track(next(self.numbers), self.shot, first, last, faces[first].box, faces[last])
        found.faces[track] = faces
        self.live.append(track)
        return track

    def _recognise(self, track: Track, frames: Sequence[Pixels], start: int, found: Followed) -> None:
        """Add to what the track looks like. If the mesh has slid onto somebody else, split the track there."""
        faces = found.faces[track]

        def embed(index: int) -> np.ndarray:
            return self.recogniser.embed(frames[index - start], [faces[index]])[0]

        now = embed(max(faces))
        if track.latest is not None and max(now @ track.latest, now @ track.embedding) < SAME_PERSON:
            before = track.latest
            for index in list(faces):
                if (before @ (before := embed(index))) < _ABRUPT:
                    self.live = [other for other in self.live if other is not track]
                    later = {frame: faces.pop(frame) for frame in list(faces) if frame >= index}
                    track.last = index - 1
                    track = self._begin(later, found)
                    break
        track.embeddings, track.latest = track.embeddings + now, now


def _moved(face: Face, before: Face) -> float:
    """As a share of the face's width."""
    return float(
        np.linalg.norm(face.mesh[::8, :2] - before.mesh[::8, :2], axis=1).mean()
        / np.ptp(before.mesh[:, :2], axis=0).max()
    )
