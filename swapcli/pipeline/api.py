"""The public Python API."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from swapcli.faces.select import Choice, Source
from swapcli.generators.base import Look
from swapcli.pipeline.jobs import Job, Location, Pair, plan
from swapcli.pipeline.models import Models
from swapcli.pipeline.photo import Photos, Result
from swapcli.pipeline.sources import Sources

if TYPE_CHECKING:
    from swapcli.pipeline.video.job import VideoOptions
    from swapcli.pipeline.video.report import VideoReport

_LARGEST, _FULL = Choice(), Look()


class Swapper:
    """Holds the models and remembers recent sources, so keep one for many swaps."""

    def __init__(
        self,
        generator: str | None = None,
        weights: Location | None = None,
        device: str = "auto",
        landmarks: str = "mesh",
        recognizer: str | None = None,
    ) -> None:
        self.models = Models(generator, weights, device, landmarks, recognizer)
        self.sources = Sources(self.models)

    def swap(
        self,
        source: Source | None,
        target: Location,
        output: Location | None = None,
        *,
        choice: Choice = _LARGEST,
        look: Look = _FULL,
        matte: Location | None = None,
        force: bool = False,
    ) -> Result:
        """Swap one photo, or raise a `SwapError`."""
        (result,) = self.run(plan([Pair(source, Path(target))], output, matte), choice=choice, look=look, force=force)
        if result.error:
            raise result.error
        return result

    def run(
        self, jobs: Sequence[Job], *, choice: Choice = _LARGEST, look: Look = _FULL, force: bool = False
    ) -> Iterator[Result]:
        """Swap many photos in parallel. A failure is that job's `Result.error`, and the others go on."""
        return Photos(self.models, self.sources, choice, look).run(jobs, force)

    def progressive(
        self,
        source: Source,
        target: Location,
        output: Location | None = None,
        *,
        steps: int = 8,
        choice: Choice = _LARGEST,
        look: Look = _FULL,
        force: bool = False,
    ) -> list[Path]:
        """Go from the target's own face to the source's. Returns the files written."""
        from swapcli.pipeline.progressive import progressive

        return progressive(Photos(self.models, self.sources, choice, look), source, Path(target), output, steps, force)

    def video(
        self,
        source: Source | None,
        clips: Sequence[Location],
        output: Location | None = None,
        *,
        choice: Choice = _LARGEST,
        look: Look = _FULL,
        options: "VideoOptions | None" = None,
    ) -> Iterator["VideoReport"]:
        """Swap in each clip; with neither a source nor a mapping, anonymise. A failure is that report's `error`."""
        from swapcli.pipeline.video.job import VideoOptions, Videos

        return Videos(self.models, self.sources, source, choice, look, options or VideoOptions()).run(clips, output)
