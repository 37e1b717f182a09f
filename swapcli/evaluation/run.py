"""Scoring every pair of a pairs file."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from swapcli.errors import NoFaceError, SwapError
from swapcli.evaluation import measures
from swapcli.evaluation.judges import Judge, choose_judge
from swapcli.evaluation.perceptual import ResNetFeatures, feature_distance
from swapcli.faces.align import alignment, cut
from swapcli.faces.crops import as_pixels, crop_faces
from swapcli.faces.mesh import Face
from swapcli.faces.select import Choice
from swapcli.generators.base import Look
from swapcli.media.content import check_content
from swapcli.media.formats import pictures_in
from swapcli.media.picture import read_picture
from swapcli.pipeline.api import Swapper
from swapcli.pipeline.jobs import Job, plan, read_pairs
from swapcli.pipeline.photo import Photos
from swapcli.pipeline.sources import files_of
from swapcli.progress import progress
from swapcli.resample import resized
from swapcli.runtime import in_parallel

THUMBNAIL = 192


@dataclass
class Row:
    job: Job
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    thumbnails: list[np.ndarray] = field(default_factory=list)  # source, target and result, as far as they exist
    vectors: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Evaluation:
    rows: list[Row]
    summary: dict[str, float | None]
    judge: str
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        pairs = [
            {"source": str(row.job.source), "target": str(row.job.target), **row.scores, "error": row.error}
            for row in self.rows
        ]
        return {"summary": self.summary, "judge": self.judge, "notes": self.notes, "pairs": pairs}


class Scorer:
    def __init__(self, swapper: Swapper, judge: Judge, look: Look, results: Path | None) -> None:
        self.models, self.judge, self.results = swapper.models, judge, results
        self.photos = Photos(swapper.models, swapper.sources, Choice(), look)
        self.features = ResNetFeatures(blocks=8).to(self.models.device)
        if results and not results.is_dir():
            raise SwapError(f"{results}: no such folder")
        self.by_stem = {path.stem: path for path in pictures_in(results)} if results else {}

    def score(self, job: Job, target_is_unique: bool) -> Row:
        row = Row(job)
        try:
            with torch.no_grad():
                self._fill(row, target_is_unique)
        except SwapError as error:
            row.error = str(error)
        return row

    def _fill(self, row: Row, target_is_unique: bool) -> None:
        job, models = row.job, self.models
        if not (paths := files_of(job.source)):
            raise SwapError(f"{job.source}: a source must be a photo or a folder of photos, to be scored against")
        source, faces = models.read(paths[0])
        source_face = max(faces, key=lambda face: face.area_in(source.pixels.shape))
        row.vectors["source"] = self.judge.embed(source.rgb8(), source_face)
        row.thumbnails.append(cut(source.rgb8(), alignment(source_face.mesh), THUMBNAIL))

        picture, faces, chosen = self.photos.choose(job.source, job.target)
        target, face = picture.rgb8().copy(), faces[next(iter(chosen))]
        row.thumbnails.append(cut(target, alignment(face.mesh), THUMBNAIL))
        if self.results:
            result = self._read_result(job, target_is_unique)
            result = cv2.resize(result, target.shape[1::-1], interpolation=cv2.INTER_AREA)
        else:
            self.photos.swap(picture, faces, chosen)
            result = picture.rgb8()
        row.thumbnails.append(cut(result, alignment(face.mesh), THUMBNAIL))
        found = max(models.detector.find(result), key=face.overlap, default=None)
        if found is None or face.overlap(found) < 0.5:
            raise NoFaceError("the result shows no face where the target's was")
        self._measure(row, target, face, result, found)

    def _read_result(self, job: Job, target_is_unique: bool) -> np.ndarray:
        """Under the name that `swap --pairs` would give it, or under the target's, in any format."""
        assert self.results
        stems = [job.output.stem, *[job.target.stem] * target_is_unique]
        path = next((self.by_stem[stem] for stem in stems if stem in self.by_stem), None)
        if path is None:
            raise SwapError(f"{self.results / job.output.name}: no such result")
        pixels = read_picture(path).rgb8()
        check_content(pixels, path)
        return pixels

    def _measure(self, row: Row, target: np.ndarray, face: Face, result: np.ndarray, found: Face) -> None:
        source, embedding = row.vectors["source"], self.judge.embed(result, found)
        crops = crop_faces([(result, face), (target, face)], 256, self.models.parser)
        meshes = [torch.from_numpy(each.mesh)[None] for each in (found, face)]
        features = self.features(resized(crops.image, 128) * 2 - 1)
        pooled = features[-1].mean((2, 3)).cpu().numpy()
        row.vectors |= {"result": embedding, "fake": pooled[0], "real": pooled[1]}
        row.scores = {
            "identity_distance": float(np.linalg.norm(embedding - source)),
            "identity_similarity": float(embedding @ source / np.linalg.norm(embedding) / np.linalg.norm(source)),
            "pose_error": measures.pose_error(*meshes),
            "expression_error": measures.expression_error(*meshes),
            "shape_error": measures.shape_error(*crops.parts.split(1)),
            "ssim": measures.ssim(*map(as_pixels, crops.image)),
        }
        # Where the source is the target's own person, the target is the right answer.
        if np.linalg.norm(self.judge.embed(target, face) - source) < self.judge.threshold * 0.85:
            early = features[:7:2]
            row.scores["same_person_error"] = float(feature_distance([f[:1] for f in early], [f[1:] for f in early]))


def evaluate(
    swapper: Swapper, pairs: Path, results: Path | None = None, judge: str | None = None, look: Look | None = None
) -> Evaluation:
    """Score our swaps of the pairs, or the swaps in `results`."""
    jobs, models = plan(read_pairs(pairs)), swapper.models
    models.prepare()
    scorer = Scorer(swapper, choose_judge(judge, models.device), look or Look(), results)
    uses = Counter(job.target.stem for job in jobs)
    rows = []
    with progress("Scoring", "pairs") as update:
        for row in in_parallel(lambda job: scorer.score(job, uses[job.target.stem] == 1), jobs):
            rows.append(row)
            update(len(rows), len(jobs))

    notes = [f"Failed: {row.job.target}: {row.error}" for row in rows if row.error]
    runs = models.weights.card.training if models.weights and not results else []
    if any(key in scorer.judge.lineage for run in runs for key in run.get("recognizer keys", ())):
        notes.append(
            f"The judge ({scorer.judge.name}), its teacher or its pupil was used in training, "
            "so the identity scores flatter. Use --judge dlib."
        )
    return Evaluation(rows, _summarise(rows, scorer.judge), scorer.judge.name, notes)


def _summarise(rows: list[Row], judge: Judge) -> dict[str, float | None]:
    """Shares count a failed pair as a miss. Means can only be over the others."""
    scored = [row for row in rows if not row.error]
    gallery = {row.job.source: row.vectors["source"] for row in rows if "source" in row.vectors}
    names, vectors = list(gallery), np.array(list(gallery.values()))
    retrieved = sum(
        names[np.linalg.norm(vectors - row.vectors["result"], axis=1).argmin()] == row.job.source for row in scored
    )
    summary: dict[str, float | None] = {
        "pairs": len(rows),
        "failures": len(rows) - len(scored),
        "match": sum(row.scores["identity_distance"] < judge.threshold for row in scored) / len(rows),
        "identity_retrieval": retrieved / len(rows),
        "same_person_pairs": sum("same_person_error" in row.scores for row in scored),
    }
    for name in (
        "identity_distance",
        "identity_similarity",
        "pose_error",
        "expression_error",
        "shape_error",
        "ssim",
        "same_person_error",
    ):
        values = [row.scores[name] for row in scored if name in row.scores]
        summary[name] = float(np.mean(values)) if values else None
    fake, real = (np.array([row.vectors[kind] for row in scored]) for kind in ("fake", "real"))
    return summary | {"frechet_distance": measures.frechet_distance(fake, real) if len(scored) > 1 else None}
