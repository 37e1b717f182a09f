"""An evaluation as a table, as JSON, and as a contact sheet with the worst cases first."""

import base64
import json
import math
import tempfile
from pathlib import Path

import jinja2
import numpy as np

from swapcli.evaluation.run import Evaluation, Row
from swapcli.files import whole_file
from swapcli.media.picture import Picture, write_picture

# Each measure's title, format, and the model behind it; None stands for the identity judge.
_MEASURES = {
    "pairs": ("Pairs", "d", ""),
    "failures": ("Failures", "d", ""),
    "identity_distance": ("Identity distance ↓", ".3f", None),
    "identity_similarity": ("Identity similarity ↑", ".3f", None),
    "match": ("Match ↑", ".0%", None),
    "identity_retrieval": ("Identity retrieval ↑", ".0%", None),
    "pose_error": ("Pose error, degrees ↓", ".2f", "MediaPipe mesh"),
    "expression_error": ("Expression error ↓", ".2f", "MediaPipe mesh"),
    "shape_error": ("Shape error ↓", ".1f", "our parser"),
    "ssim": ("SSIM to the target ↑", ".3f", ""),
    "frechet_distance": ("Fréchet distance ↓", ".1f", "ResNet-18"),
    "same_person_pairs": ("Same-person pairs", "d", None),
    "same_person_error": ("Same-person error ↓", ".3f", "ResNet-18"),
}


def table(found: Evaluation) -> list[tuple[str, str, str]]:
    return [
        (
            title,
            "none" if found.summary[name] is None else format(found.summary[name], style),
            found.judge if by is None else by,
        )
        for name, (title, style, by) in _MEASURES.items()
    ]


def files_in(folder: Path) -> list[Path]:
    return [folder / "scores.json", folder / "report.html"]


def write(found: Evaluation, folder: Path) -> Path:
    """Returns the page's path. The page stands alone, and loads nothing."""
    worst_first = sorted(found.rows, key=lambda row: -row.scores.get("identity_distance", math.inf))
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True).from_string(source)
    page = template.render(table=table(found), notes=found.notes, rows=[(row, _strip(row)) for row in worst_first])
    scores_file, page_file = files_in(folder)
    for path, text in ((scores_file, json.dumps(found.as_dict(), indent=2)), (page_file, page)):
        with whole_file(path) as draft:
            draft.write_text(text, encoding="utf-8", errors="replace")
    return page_file


def _strip(row: Row) -> str:
    """Source, target and result in one JPEG, labelled like any other result."""
    if not row.thumbnails:
        return ""
    with tempfile.TemporaryDirectory() as scratch:
        write_picture(Picture(np.hstack(row.thumbnails)), path := Path(scratch, "strip.jpg"))
        return base64.b64encode(path.read_bytes()).decode()
