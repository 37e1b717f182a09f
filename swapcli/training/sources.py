"""Where training pictures come from: CelebA, CelebA-HQ, or a folder."""

from dataclasses import dataclass
from pathlib import Path

from swapcli.errors import SwapError
from swapcli.media.formats import pictures_in
from swapcli.media.table import read_table

TRAIN, VALIDATION = "0", "1"


@dataclass(frozen=True)
class Photo:
    path: Path
    person: str
    labels: Path | None = None  # CelebAMask-HQ's 19 classes, for the parser


@dataclass(frozen=True)
class Listing:
    photos: list[Photo]
    portraits: bool  # a published set of centred faces, which needs neither a search nor the content check


def list_photos(data: str, root: Path, partition: str = TRAIN) -> Listing:
    if data == "celeba":
        listing = Listing(_celeba(root, partition), portraits=True)
    elif data == "celeba-hq":
        folder = root / "celeba-hq"
        if not (folder / "index.csv").is_file():
            raise SwapError(
                f"CelebA-HQ is not in {folder}: put its pictures in images/ there, "
                "beside an index.csv with the columns file, identity and partition (0 for training)"
            )
        listing = Listing(_indexed(folder, partition), portraits=True)
    elif Path(data).is_dir():
        listing = Listing(_folder(Path(data), partition), portraits=False)
    else:
        raise SwapError(f"{data}: not celeba, celeba-hq or a folder")
    if not listing.photos:
        raise SwapError(f"{data}: holds no pictures to train on")
    return listing


def _celeba(root: Path, partition: str) -> list[Photo]:
    folder = root / "celeba"
    needed = [folder / name for name in ("img_align_celeba", "identity_CelebA.txt", "list_eval_partition.txt")]
    if not all(path.exists() for path in needed):
        from torchvision.datasets import CelebA

        try:
            CelebA(root, download=True)
        except Exception as error:
            raise SwapError(
                f"could not download CelebA ({type(error).__name__}). From mmlab.ie.cuhk.edu.hk/projects/CelebA.html, "
                f"save img_align_celeba.zip, {needed[1].name} and {needed[2].name} in {folder}, and unzip it there"
            ) from error
    people, partitions = (dict(zip(*[iter(path.read_text().split())] * 2, strict=False)) for path in needed[1:])
    return [Photo(needed[0] / name, people.get(name) or name) for name, part in partitions.items() if part == partition]


def _indexed(folder: Path, partition: str) -> list[Photo]:
    rows = [row for _, row in read_table(folder / "index.csv", ("file", "identity", "partition"))]
    return [
        _photo(folder / "images" / row["file"], row["identity"]) for row in rows if row.get("partition") == partition
    ]


def _folder(folder: Path, partition: str) -> list[Photo]:
    if (folder / "index.csv").is_file():
        return _indexed(folder, partition)
    if (folder / "labels").is_dir():
        return [_photo(path, path.name) for path in pictures_in(folder / "images")]
    # A picture outside any sub-folder is a person of its own.
    return [Photo(path, path.relative_to(folder).parts[0]) for path in pictures_in(folder, recursive=True)]


def _photo(path: Path, person: str) -> Photo:
    labels = path.parent.parent / "labels" / f"{path.stem}.png"
    return Photo(path, person, labels if labels.is_file() else None)
