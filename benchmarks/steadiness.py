"""Likeness, flicker and flashes of the real face in swapped clips, and how well anonymised clips hide people from dlib.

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
from swapcli.generators.conceal import concealed
from swapcli.generators.paste import paste, place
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


def blurred_copy(pixels: np.ndarray, face: Face) -> np.ndarray:
    paste(result := pixels.copy(), *place(*concealed(pixels, face.box), pixels.shape))
    return result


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
    portraits = [(picture.rgb8(), faces[0]) for picture, faces in map(models.read, pictures_in(arguments.strangers))]
    # To dlib, any blur is somewhat like a covered face. So a blurred frame's control is strangers, blurred alike.
    strangers = np.array([judge.embed(pixels, face) for pixels, face in portraits])
    blurred_strangers = np.array([judge.embed(blurred_copy(pixels, face), face) for pixels, face in portraits])

    picture, (face, *_) = models.read(Path(arguments.source))
    source = judge.embed(picture.rgb8(), face)

    print("clip\tidentity\tflicker\tleast change\tanonymised match\tstranger match\t...treated alike\tblurred frames")
    for clip in arguments.clips:
        (swapped,) = swapper.video(
            arguments.source, [clip], arguments.o / "swapped", choice=Choice("all"), options=options
        )
        (hidden,) = swapper.video(None, [clip], arguments.o / "hidden", options=options)
        blurred = {n for span in hidden.blurred if span.person for n in range(span.first_frame, span.last_frame + 1)}
        residual, changes, matches, chance, last, faces, real = np.zeros(2), [], [], [], None, [], []
        identity = []
        for index, frames in enumerate(
            zip(*(Clip(path).frames() for path in (clip, swapped.output, hidden.output)), strict=True)
        ):
            original, result, anonymous = (frame.overview() for frame in frames)
            if index % EVERY == 0:
                faces = models.detector.find(original)
                for face in faces:
                    identity.append(np.linalg.norm(judge.embed(result, face) - source))
                    own = judge.embed(original, face)
                    # The real person is known from another frame, as a searcher would know them from another photo.
                    known = min(real, key=lambda other: np.linalg.norm(other - own), default=own)
                    real.append(own)
                    matches.append(np.linalg.norm(judge.embed(anonymous, face) - known) < judge.threshold)
                    distances = (np.linalg.norm(each - known, axis=1) for each in (strangers, blurred_strangers))
                    plain, alike = ((each < judge.threshold).mean() for each in distances)
                    chance.append((plain, alike if index in blurred else plain))
            for face in faces:
                now = [face_in(picture, face) for picture in (original, result)]
                changes.append(cv2.absdiff(*now)[INNER].mean())
                if last:
                    residual += unexplained([face_in(picture, face) for picture in last], now)
            last = original, result
        plain, alike = np.mean(chance, 0)
        print(
            f"{clip.name}\t{np.mean(identity):.3f}\t{residual[1] / residual[0]:.2f}\t"
            f"{min(changes) / np.median(changes):.0%} of the median\t"
            f"{sum(matches)} of {len(matches)}\t{plain:.1%}\t{alike:.1%}\t{len(blurred)} of {hidden.frames}"
        )


if __name__ == "__main__":
    main()
