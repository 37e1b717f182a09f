"""Swapping faces in photos, one or many."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np

from swapcli.errors import NoFaceError, SwapError, UsageError, explain
from swapcli.faces.align import alignment
from swapcli.faces.crops import Crops, as_pixels
from swapcli.faces.mesh import Face
from swapcli.faces.select import Choice, Source, assign
from swapcli.files import cache_dir, fingerprint
from swapcli.generators.base import Look
from swapcli.generators.paste import paste, place
from swapcli.media.picture import Picture, write_picture
from swapcli.outputs import protect_inputs, reserved
from swapcli.pipeline.jobs import Job
from swapcli.pipeline.models import Models
from swapcli.pipeline.sources import RANDOM, Sources, files_of, stamp, target_for
from swapcli.runtime import in_parallel


@dataclass(frozen=True)
class Result:
    job: Job
    swapped: dict[int, Source] = field(default_factory=dict)  # the source of each, by face number
    left: int = 0  # faces that were found and not chosen
    skipped: bool = False  # an earlier run had finished it
    error: SwapError | None = None


class Photos:
    def __init__(self, models: Models, sources: Sources, choice: Choice, look: Look) -> None:
        self.models, self.sources, self.choice, self.look = models, sources, choice, look

    def choose(self, source: Source | None, target: Path) -> tuple[Picture, list[Face], dict[int, Source]]:
        """The picture, its faces, and the source for each chosen one."""
        picture, faces = self.models.read(target, thorough=self.choice.needs_every_face)
        recognise = bool(self.choice.references) or RANDOM in (source, *self.choice.mapping.values())
        embeddings = self.models.recogniser.embed(picture.rgb8(), faces) if recognise else np.empty((0, 0))
        references = {path: self.sources.reference(path) for path in self.choice.references}
        try:
            chosen = assign(
                self.choice,
                source,
                [face.area_in(picture.pixels.shape) for face in faces],
                lambda path: embeddings @ references[path],
            )
        except NoFaceError as error:
            raise NoFaceError(f"{target}: {error}") from error
        for index in [index for index in chosen if chosen[index] == RANDOM]:
            crop = self.models.crop(picture.pixels, faces[index])
            chosen[index] = self.sources.stranger_to(crop, embeddings[index], np.random.default_rng())
        return picture, faces, chosen

    def swap(
        self,
        picture: Picture,
        faces: list[Face],
        chosen: dict[int, Source],
        matte: np.ndarray | None = None,
        look: Look | None = None,
        crops: dict[int, Crops] | None = None,
    ) -> None:
        """Change the picture in place; `matte` (H, W) in 8 bits is raised wherever it changes."""
        look = look or self.look
        for index in sorted(chosen, key=lambda index: faces[index].size):  # the larger face is the one in front
            identity, face = self.sources.identity(chosen[index]), faces[index]
            if look.strength:
                target = crops[index] if crops else target_for(chosen[index], self.models.crop(picture.pixels, face))
                patch = self.models.generator.render(identity, target, look)
                (placed,) = place(patch, [alignment(face.mesh)], picture.pixels.shape)
                paste(picture.pixels, placed)
                if matte is not None:
                    placed.mark(matte)

    def run(self, jobs: Sequence[Job], force: bool) -> Iterator[Result]:
        """Jobs with one source run together, so results may come in another order. One failure stops no other job."""
        if not self.choice.mapping and any(job.source is None for job in jobs):
            raise UsageError("give a source, or --map")
        by_source: dict[Source | None, list[Job]] = {}
        for job in jobs:
            by_source.setdefault(job.source, []).append(job)
        inputs = [path for source in (*by_source, *self._others()) for path in files_of(source)]
        protect_inputs((path for job in jobs for path in job.outputs), inputs + [job.target for job in jobs])
        self.models.prepare()
        if len(by_source) == 1 and len(jobs) > 1 and jobs[0].source not in (None, RANDOM):
            self.sources.identity(jobs[0].source)  # type: ignore[arg-type]  # a bad source is one error, not one a target

        def attempt(job: Job) -> Result:
            try:
                if len(jobs) > 1 and not force and self._receipt(job).exists():
                    return Result(job, skipped=True)
                with reserved(job.outputs, force):
                    result = self._finish(job)
                if len(jobs) > 1:
                    self._receipt(job).touch()
                return result
            except (SwapError, OSError, MemoryError) as error:
                return Result(job, error=explain(error, job.output))

        yield from in_parallel(attempt, [job for group in by_source.values() for job in group])

    def _others(self) -> list[Source]:
        return [*self.choice.references, *self.choice.mapping.values()]

    def _receipt(self, job: Job) -> Path:
        """An empty file whose name covers the inputs, the options and the outputs as they are now."""
        files = [path for source in (job.source, *self._others()) for path in files_of(source)]
        files += [job.target, *job.outputs]
        return cache_dir("finished") / fingerprint(
            stamp(files), job, self.choice, self.look, self.models.settings, version("swapcli")
        )

    def _finish(self, job: Job) -> Result:
        with ThreadPoolExecutor(1) as pool:  # the source is read meanwhile, since a single photo leaves a core idle
            choosing = pool.submit(self.choose, job.source, job.target)
            if job.source and job.source != RANDOM:
                self.sources.identity(job.source)
            picture, faces, chosen = choosing.result()
        matte = np.zeros(picture.pixels.shape[:2], np.uint8) if job.matte else None
        if job.correspondence:
            index = max(chosen, key=lambda index: faces[index].size)
            target = self.models.crop(picture.pixels, faces[index])
            matches = self.models.generator.correspondence(self.sources.identity(chosen[index]), target)
            write_picture(Picture(as_pixels(matches)), job.correspondence)
        self.swap(picture, faces, chosen, matte)
        write_picture(picture, job.output)
        if job.matte and matte is not None:
            write_picture(Picture(np.dstack([matte] * 3), grey=True), job.matte)
        return Result(job, {index + 1: chosen[index] for index in sorted(chosen)}, len(faces) - len(chosen))
