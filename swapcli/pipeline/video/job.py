"""Swapping faces in clips, from the checks before to the report after."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from swapcli.errors import NoFaceError, SwapError, UsageError, explain
from swapcli.faces.select import Choice, Source
from swapcli.files import fingerprint
from swapcli.generators.base import Look
from swapcli.media.picture import Picture, write_picture
from swapcli.media.video.clip import Clip, Span
from swapcli.media.video.codecs import LARGE_FRAME, has_nvenc
from swapcli.media.video.frame import Frame
from swapcli.outputs import protect_inputs, reserved
from swapcli.pipeline.jobs import Location
from swapcli.pipeline.models import Models
from swapcli.pipeline.sources import RANDOM, Sources, files_of, stamp
from swapcli.pipeline.video.cast import Casting, Role
from swapcli.pipeline.video.destinations import Destination, existing_files, name_destinations
from swapcli.pipeline.video.rehearsal import rehearsed
from swapcli.pipeline.video.render import Renderer
from swapcli.pipeline.video.report import VideoReport, make_report
from swapcli.pipeline.video.script import Cue, cues_for
from swapcli.pipeline.video.survey import Survey
from swapcli.pipeline.video.workspace import workspace
from swapcli.progress import log, progress
from swapcli.runtime import in_parallel, release_memory

PART = 270  # frames that an interruption can lose
_GLIMPSES = (0.1, 0.35, 0.6, 0.85)


@dataclass(frozen=True)
class VideoOptions:
    start: float = 0  # seconds
    end: float | None = None
    codec: str | None = None
    crf: int | None = None
    fps: float = 25  # of numbered pictures
    matte: Location | None = None
    preview: bool = False
    force: bool = False


def _chunk_length(clip: Clip, device: torch.device) -> int:
    """How many frames are rendered together. It divides `PART`; large frames go a few at a time, to save memory."""
    length = 3 if clip.first.width * clip.first.height > LARGE_FRAME else 9
    return length if device.type == "cpu" else 5 * length


class Videos:
    def __init__(
        self, models: Models, sources: Sources, source: Source | None, choice: Choice, look: Look, options: VideoOptions
    ) -> None:
        self.models, self.sources, self.options = models, sources, options
        self.casting, self.span = Casting(sources, source, choice), Span(options.start, options.end)
        self.anonymous, self.choice = self.casting.anonymous, self.casting.choice
        self.by_number = str(self.choice.face).isdecimal()
        if self.anonymous and look.strength < 1:
            raise UsageError("a partial --strength leaves people recognisable, so it needs a --source")
        self.renderer = Renderer(models, sources, look, self.anonymous, mattes=bool(options.matte))
        self.given = [each for each in (source, *choice.mapping.values()) if each not in (None, RANDOM)]
        self.inputs = [path for each in (*self.given, *choice.references) for path in files_of(each)]
        self.nvenc = models.device.type == "cuda" and has_nvenc()
        wishes = [source, choice, look, replace(options, force=False)]
        self.settings = [*wishes, self.nvenc, models.settings, version("swapcli")]

    def run(self, paths: Sequence[Location], output: Location | None) -> Iterator[VideoReport]:
        options = self.options
        destinations = name_destinations([Path(path) for path in paths], output, options.matte, options.preview)
        written = [file for each in destinations for file in each.files()]
        protect_inputs(written, self.inputs + [file for path in paths for file in existing_files(Path(path))])
        self.models.prepare()
        for source in self.given:  # a bad photo should fail now, not after the first pass
            self.sources.identity(source)  # type: ignore[arg-type]
        for reference in self.choice.references:
            self.sources.reference(reference)
        if self.anonymous:
            log.info(
                "No --source, so anonymising: each face becomes a made-up person. Voice, hair and body are not hidden."
            )
            log.info("Subtitles, chapters and text tags are dropped.")
        for destination in destinations:
            try:
                with reserved(destination.names, options.force, destination.files()):
                    clip = Clip(destination.clip, self.span, options.fps)
                    report = (self._preview if options.preview else self._swap)(clip, destination)
                yield report
            except (SwapError, OSError, MemoryError) as error:
                yield VideoReport(destination.clip, destination.output, error=explain(error, destination.output))

    def _cast(self, survey: Survey, frames: Iterable[Frame]) -> list[Role]:
        try:
            # Seeded by the file, so that a preview and a resumed run meet the same made-up people.
            return self.casting.cast(survey, frames, int(fingerprint(stamp(survey.clip.files)), 16))
        except NoFaceError as error:
            raise NoFaceError(f"{survey.clip.path}: {error}") from error

    def _cast_and_rehearse(self, survey: Survey, clip: Clip) -> list[Role]:
        return rehearsed(self._cast(survey, clip.frames()), survey, clip.frames(), self.renderer)

    def _glimpse(self, clip: Clip, survey: Survey) -> tuple[dict[int, Frame], list[Role]]:
        frames = dict(enumerate(clip.glimpses(_GLIMPSES)))
        survey.take(self.models, frames.values(), self.choice.needs_every_face, apart=True)
        return frames, self._cast(survey, frames.values())

    def _meet_the_previews_people(self, clip: Clip) -> None:
        """Other frames would choose other made-up people. The casting remembers these."""
        if RANDOM in (self.casting.source, *self.choice.mapping.values()) and not self.by_number:
            with closing(sqlite3.connect("")) as database, suppress(NoFaceError, UsageError):
                self._glimpse(clip, Survey(database, clip))

    def _work(
        self, survey: Survey, roles: list[Role], chunks: Iterable[dict[int, Frame]]
    ) -> Iterator[tuple[dict[int, Frame], list[Cue]]]:
        earlier: list[Cue] = []
        for chunk in chunks:
            frames = range(min(chunk), max(chunk) + 1)
            cues = cues_for(survey, roles, frames, self.anonymous, self.choice.face == "all")
            if frames.start % PART:  # a part depends on no other, so a resumed run gives the same frames
                for cue in cues:
                    cue.follow(earlier)
            yield chunk, (earlier := cues)

    def _swap(self, clip: Clip, destination: Destination) -> VideoReport:
        # Made-up people depend on the earlier clips of the command, so those are part of the key.
        key = fingerprint(
            stamp(clip.files + self.inputs), self.settings, [source for _, source in self.casting.invented]
        )
        with workspace(destination.output, key) as (folder, database):
            picture, matte = destination.writers(
                clip, folder, database, self.options.codec, self.options.crf, self.nvenc, self.anonymous
            )
            survey = Survey(database, clip)
            survey.take(self.models, clip.frames(), self.choice.needs_every_face)
            self._meet_the_previews_people(clip)
            roles = self._cast_and_rehearse(survey, clip)
            release_memory()
            database.executescript(
                "CREATE TABLE IF NOT EXISTS events (frame, person, what); CREATE TABLE IF NOT EXISTS parts (frames)"
            )
            (resumed_at,) = database.execute("SELECT coalesce(max(frames), 0) FROM parts").fetchone()
            if resumed_at:
                log.info(f"{clip.path}: carrying on from frame {resumed_at}.")

            frames = islice(enumerate(clip.frames()), resumed_at, None)
            length = _chunk_length(clip, self.models.device)
            chunks = iter(lambda: dict(islice(frames, length)), {})
            writers = [writer for writer in (picture, matte) if writer]
            with progress(f"Swapping {clip.path.name}", "frames") as update:
                most = 4 if self.models.device.type == "cpu" else 8  # every thread holds frames
                for done in in_parallel(self.renderer, self._work(survey, roles, chunks), most):
                    for index, frame in done.frames.items():
                        picture.add(index, frame)
                        if matte:
                            matte.add(index, frame.with_pixels(done.mattes[index]))
                    database.executemany("INSERT INTO events VALUES (?, ?, ?)", done.events)
                    count = max(done.frames) + 1
                    if count == survey.frames or (count % PART == 0 and destination.resumable):
                        for writer in writers:
                            writer.end_part()
                        database.execute("INSERT INTO parts VALUES (?)", (count,))
                        database.commit()
                    update(count, survey.frames)
            for writer in reversed(writers):  # the picture last: once it exists, the job counts as done
                writer.finish()
            return make_report(database, survey, roles, destination.output, resumed_at)

    def _preview(self, clip: Clip, destination: Destination) -> VideoReport:
        """Before and after, side by side. Only a face's number needs the whole clip to be surveyed."""
        with closing(sqlite3.connect("")) as database:
            survey = Survey(database, clip)
            if self.by_number:
                survey.take(self.models, clip.frames(), thorough=True)
                wanted = {int(share * survey.frames) for share in _GLIMPSES}
                frames = {index: frame for index, frame in enumerate(clip.frames()) if index in wanted}
                roles = self._cast_and_rehearse(survey, clip)
            else:
                frames, roles = self._glimpse(clip, survey)
                roles = rehearsed(roles, survey, frames.values(), self.renderer)
            rows = []
            for chunk, cues in self._work(survey, roles, ({index: frame} for index, frame in frames.items())):
                (frame,) = chunk.values()
                shrink = min(1, 960 / max(frame.shape))
                before = frame.overview(shrink)
                self.renderer((chunk, cues))
                rows.append(np.hstack([before, frame.overview(shrink)]))
        write_picture(Picture(np.vstack(rows)), destination.output)
        people = {role.number: role.source for role in roles}
        return VideoReport(clip.path, destination.output, len(rows), people=people)
