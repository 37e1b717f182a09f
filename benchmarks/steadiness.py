"""Flicker and flashes of the real face in swapped clips, and how well anonymised clips hide people from dlib.

python benchmarks/steadiness.py SOURCE.jpg STRANGERS_FOLDER CLIP... [--generator NAME] [-o FOLDER]
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from swapcli import Choice, Swapper, VideoOptions
from swapcli.evaluation.judges import choose_judge
from swapcli.faces.align import alignment, cut
from swapcli.faces.mesh import Face
from swapcli.media.formats import pictures_in
from swapcli.media.video.clip import Clip

SIZE = 192
INNER = np.s_[75:160, 62:130]  # brows to mouth, in an aligned crop
EVERY = 10  # frames between detections, and between dlib's looks


def face_in(picture: np.ndarray, face: Face) -> np.ndarray:
    return cv2.cvtColor(cut(picture, alignment(face.mesh), SIZE), cv2.COLOR_RGB2GRAY)


def unexplained(before: list[np.ndarray], after: list[np.ndarray]) -> np.ndarray:
    """For the input and the output: the change between two frames that the input's optical flow does not explain."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(after[0], before[0], None)
    places = flow + np.mgrid[:SIZE, :SIZE].T.astype(np.float32)
    moved = [cv2.remap(old.astype(np.float32), places, None, cv2.INTER_CUBIC) for old in before]
    return np.array([np.abs(old - new)[INNER].mean() for old, new in zip(moved, after, strict=True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("strangers", type=Path)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--generator")
    parser.add_argument("-o", type=Path, default=Path(tempfile.mkdtemp()))
    arguments = parser.parse_args()
    swapper, options = Swapper(arguments.generator), VideoOptions(force=True)
    models = swapper.models
    judge = choose_judge("dlib", models.device)
    strangers = np.array(
        [judge.embed(picture.rgb8(), faces[0]) for picture, faces in map(models.read, pictures_in(arguments.strangers))]
    )

    print("clip\tflicker\tleast change in a face\tanonymised match\tstranger match\tblurred frames")
    for clip in arguments.clips:
        (swapped,) = swapper.video(
            arguments.source, [clip], arguments.o / "swapped", choice=Choice("all"), options=options
        )
        (hidden,) = swapper.video(None, [clip], arguments.o / "hidden", options=options)
        residual, changes, matches, chance, last, faces, real = np.zeros(2), [], [], [], None, [], []
        for index, frames in enumerate(
            zip(*(Clip(path).frames() for path in (clip, swapped.output, hidden.output)), strict=True)
        ):
            original, result, anonymous = (frame.overview() for frame in frames)
            if index % EVERY == 0:
                faces = models.detector.find(original)
                for face in faces:
                    own = judge.embed(original, face)
                    # The real person is known from another frame, as a searcher would know them from another photo.
                    known = min(real, key=lambda other: np.linalg.norm(other - own), default=own)
                    real.append(own)
                    matches.append(np.linalg.norm(judge.embed(anonymous, face) - known) < judge.threshold)
                    chance.append((np.linalg.norm(strangers - known, axis=1) < judge.threshold).mean())
            for face in faces:
                now = [face_in(picture, face) for picture in (original, result)]
                changes.append(cv2.absdiff(*now)[INNER].mean())
                if last:
                    residual += unexplained([face_in(picture, face) for picture in last], now)
            last = original, result
        blurred = len({n for span in hidden.blurred for n in range(span.first_frame, span.last_frame + 1)})
        print(
            f"{clip.name}\t{residual[1] / residual[0]:.2f}\t{min(changes) / np.median(changes):.0%} of the median\t"
            f"{sum(matches)} of {len(matches)}\t{np.mean(chance):.1%}\t{blurred} of {hidden.frames}"
        )


if __name__ == "__main__":
    main()
