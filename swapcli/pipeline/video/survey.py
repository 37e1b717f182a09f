"""The first pass over a clip: check its content, and find who is where in every frame."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from swapcli.errors import NoFaceError, UsageError
from swapcli.faces.detect import SMALLEST, WORKING_FACE, Detector, Proposal
from swapcli.faces.mesh import Face
from swapcli.faces.people import Person, people_of
from swapcli.faces.steady import flow_crops, motion_of
from swapcli.faces.track import Detections, Followed, Track, Tracker
from swapcli.media import content
from swapcli.media.video.clip import Clip
from swapcli.media.video.frame import Frame
from swapcli.pipeline.models import Models
from swapcli.progress import progress
from swapcli.runtime import in_parallel, read_ahead

_RUN_SECONDS, _RUN_FRAMES = 0.45, 14  # between detections
_CUT = 0.07  # mean change in brightness, beyond that of the frame before

_TABLES = """
CREATE TABLE IF NOT EXISTS frames (frame INTEGER PRIMARY KEY, time, shot);
CREATE TABLE IF NOT EXISTS faces (frame, track, logit, mesh, motion, PRIMARY KEY (track, frame));
CREATE TABLE IF NOT EXISTS doubts (first, last, box);
CREATE TABLE IF NOT EXISTS tracks (fields);
"""


@dataclass
class _Run:
    frames: list[Frame]
    after_cut: bool
    checked: bool  # for content


@dataclass
class _Tracked:
    """A run without its frames, which are large."""

    times: list[float]
    start: int
    shot: int
    found: Followed
    crops: dict[tuple[Track, int], list[np.ndarray]]  # of each face, and of its place a frame earlier


def is_surveyed(database: sqlite3.Connection) -> bool:
    return database.execute("PRAGMA user_version").fetchone() == (1,)


class Survey:
    """Meshes stay in the database, so memory does not grow with the clip. A finished survey is found there again."""

    def __init__(self, database: sqlite3.Connection, clip: Clip) -> None:
        self.database, self.clip = database, clip
        database.executescript(_TABLES)
        self.people: list[Person] = []
        self.frames = 0

    def take(self, models: Models, frames: Iterable[Frame], thorough: bool, apart: bool = False) -> None:
        """`apart` says that the frames are not consecutive."""
        if not is_surveyed(self.database):
            with self.database:
                self._follow(models, read_ahead(_runs(frames, apart)), thorough)
                self.database.execute("PRAGMA user_version = 1")
        (self.frames,) = self.database.execute("SELECT count(*) FROM frames").fetchone()
        if not self.frames:
            raise UsageError(f"{self.clip.path}: has no frames from --start to --end")
        tracks = [_track_from(json.loads(fields)) for (fields,) in self.database.execute("SELECT fields FROM tracks")]
        self.people = people_of(tracks, pause=round(self.clip.rate))
        if not self.people:
            raise NoFaceError(f"{self.clip.path}: no face found")

    def _follow(self, models: Models, runs: Iterator[_Run], thorough: bool) -> None:
        """Decoding and detection run ahead of the tracker on other threads, and the optical flow behind it."""

        def inspect(run: _Run) -> tuple[_Run, Detections]:
            frame = run.frames[-1]
            if run.checked:
                overview = frame.overview(min(1, content.SIZE / max(frame.shape)))
                content.check_content(overview, f"{self.clip.path} at {frame.time - self.clip.origin:.1f} s")
            proposals = _detect(models.detector, frame, thorough or run.after_cut, run.after_cut)
            return run, Detections(proposals, _cut_off(models.detector, frame) if thorough else [])

        tracks: dict[int, Track] = {}
        tracked = _tracked(Tracker(models.detector, models.recogniser), in_parallel(inspect, runs, most=2))
        with progress(f"Finding faces in {self.clip.path.name}", "frames") as update:
            for run in in_parallel(_with_motion, tracked, most=4):
                self._record(run)
                tracks |= {track.number: track for track in run.found.faces}
                update(run.start + len(run.times), round(self.clip.length * self.clip.rate) or None)
        rows = (
            (json.dumps(vars(track) | {"face": track.face.mesh}, default=np.ndarray.tolist),)
            for track in tracks.values()
        )
        self.database.executemany("INSERT INTO tracks VALUES (?)", rows)

    def _record(self, run: _Tracked) -> None:
        times = [(index, time - self.clip.origin, run.shot) for index, time in enumerate(run.times, run.start)]
        self.database.executemany("INSERT INTO frames VALUES (?, ?, ?)", times)
        for track, faces in run.found.faces.items():
            for index, face in faces.items():
                motion = None if face.motion is None else face.motion.tobytes()
                row = (index, track.number, face.logit, face.mesh.tobytes(), motion)
                self.database.execute("INSERT INTO faces VALUES (?, ?, ?, ?, ?)", row)
        until = run.start + len(run.times) + _RUN_FRAMES - 1
        doubts = [(run.start, until, json.dumps(box.tolist())) for box in run.found.doubts]
        self.database.executemany("INSERT INTO doubts VALUES (?, ?, ?)", doubts)

    def faces(self, track: Track, first: int, last: int) -> dict[int, Face]:
        query = "SELECT frame, logit, mesh, motion FROM faces WHERE track = ? AND frame BETWEEN ? AND ?"
        rows = self.database.execute(query, (track.number, first, last))
        return {frame: Face(_points(mesh), logit, motion and _points(motion)) for frame, logit, mesh, motion in rows}

    def usual_meshes(self, person: Person, count: int = 16) -> np.ndarray:
        """Meshes spread over all of a person's time on screen."""
        spots = [
            (track, frame)
            for track in person.tracks
            for frame in np.linspace(track.first, track.last, count).astype(int).tolist()
        ]
        found = [face.mesh for track, frame in spots for face in self.faces(track, frame, frame).values()]
        return np.stack(found[:: max(1, len(found) // count)])

    def doubts(self, first: int, last: int) -> list[tuple[int, int, np.ndarray]]:
        """Boxes that may hold a face without a mesh, with the frames in which it may be there."""
        rows = self.database.execute("SELECT * FROM doubts WHERE first <= ? AND last >= ?", (last, first))
        return [(start, end, np.array(json.loads(box))) for start, end, box in rows]

    def shots(self, first: int, last: int) -> dict[int, int]:
        return dict(self.database.execute("SELECT frame, shot FROM frames WHERE frame BETWEEN ? AND ?", (first, last)))

    def time_of(self, frame: int) -> float:
        """Seconds from the clip's beginning."""
        return round(self.database.execute("SELECT time FROM frames WHERE frame = ?", (frame,)).fetchone()[0], 3)


def _tracked(tracker: Tracker, runs: Iterable[tuple[_Run, Detections]]) -> Iterator[_Tracked]:
    start, last = 0, None
    for run, seen in runs:
        if run.after_cut:
            tracker.cut()
        frames = dict(enumerate([None if run.after_cut else last, *run.frames], start - 1))
        found, crops = tracker.follow(run.frames, start, seen), {}
        for track, faces in found.faces.items():
            for index in faces:
                frame = run.frames[index - start]
                (faces[index],) = tracker.detector.polish(frame, [faces[index]])
                if before := frames[index - 1]:
                    crops[track, index] = flow_crops(faces[index].mesh, frame, before)
        yield _Tracked([frame.time for frame in run.frames], start, tracker.shot, found, crops)
        start, last = start + len(run.frames), run.frames[-1]


def _with_motion(run: _Tracked) -> _Tracked:
    for (track, index), crops in run.crops.items():
        faces = run.found.faces[track]
        faces[index] = replace(faces[index], motion=motion_of(faces[index].mesh, *crops))
    return run


def _detect(detector: Detector, frame: Frame, thorough: bool, turned_too: bool) -> list[Proposal]:
    """Unless `thorough`, small faces are looked for only where there is no large one."""
    side = min(frame.shape[:2])
    large, small = max(SMALLEST, side / 10), max(24, side / 45)
    # Footage can lie on its side without saying so.
    searches = [(large, 0)] * (not thorough) + [(small, 0)] + [(large, turns) for turns in (1, 2, 3) if turned_too]
    for smallest, turns in searches:
        shrink = WORKING_FACE / smallest
        if found := detector.propose(frame.overview(shrink), WORKING_FACE, turns, zoom=1 / shrink):
            return found
    return []


def _cut_off(detector: Detector, frame: Frame) -> list[np.ndarray]:
    shrink = WORKING_FACE / max(SMALLEST, min(frame.shape[:2]) / 16)
    return [box / shrink for box in detector.cut_off(frame.overview(shrink))]


def _points(stored: bytes) -> np.ndarray:
    return np.frombuffer(stored, np.float32).reshape(478, -1)


def _track_from(fields: dict) -> Track:
    arrays = {name: np.array(fields[name]) for name in ("entry", "embeddings", "latest")}
    fields |= arrays | {"face": Face(np.array(fields["face"]), 0), "best": tuple(fields["best"])}
    return Track(**fields)


def _runs(frames: Iterable[Frame], apart: bool) -> Iterator[_Run]:
    """Short runs that never span a cut. A shot's first frame is a run by itself, so it is always searched."""
    waiting: list[Frame] = []
    before, motion, checked_at = None, 0.0, 0.0
    for frame in frames:
        change = float(np.abs(frame.thumbnail - before).mean()) if before is not None else np.inf
        is_cut = apart or change > _CUT + 2 * motion
        before, motion = frame.thumbnail, 0 if is_cut else change
        if waiting and (is_cut or len(waiting) == _RUN_FRAMES or frame.time - waiting[0].time >= _RUN_SECONDS):
            due = is_cut or frame.time - checked_at > 1 - _RUN_SECONDS
            checked_at = waiting[-1].time if due else checked_at
            yield _Run(waiting, after_cut=False, checked=due)
            waiting = []
        if is_cut:
            checked_at = frame.time
            yield _Run([frame], after_cut=True, checked=True)
        else:
            waiting.append(frame)
    if waiting:
        yield _Run(waiting, after_cut=False, checked=True)
