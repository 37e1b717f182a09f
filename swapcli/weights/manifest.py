"""`weights.toml`, and the checked local file of each model in it."""

import os
import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Literal

from swapcli.errors import SwapError
from swapcli.files import cache_dir, sha256, whole_file

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Model:
    name: str
    job: str
    source: Literal["shipped", "package", "wheel", "hub"]
    file: str  # its path inside the source
    sha256: str
    size: int
    licence: str
    credit: str
    origin: str = ""  # the package, the wheel's file name, or the Hugging Face repository
    optional: bool = False  # needed only to train or to evaluate

    @property
    def path(self) -> Path:
        """Where the file is, or will be once fetched."""
        if self.source == "shipped":
            return HERE / self.file
        if self.source == "package":
            return Path(str(distribution(self.origin).locate_file(self.file)))
        return cache_dir("models") / f"{self.sha256[:16]}-{Path(self.file).name}"

    def is_intact(self) -> bool:
        try:
            return self.path.is_file() and sha256(self.path) == self.sha256
        except PackageNotFoundError:  # it comes with an extra
            return False


@cache
def models() -> dict[str, Model]:
    entries = tomllib.loads((HERE / "weights.toml").read_text(encoding="utf-8"))
    return {name: Model(name, **entry) for name, entry in entries.items()}


def fetch(name: str, folder: Path | None = None) -> Path:
    """The model's file, with its hash checked. It is taken from `folder`, or else downloaded, on first use."""
    model = models()[name]
    if model.is_intact():
        return model.path
    if model.source in ("shipped", "package"):
        raise SwapError(f"the {name} model is missing or altered: reinstall {model.origin or 'swapcli'}")

    from filelock import FileLock

    from swapcli.weights.download import download

    folder = folder or (Path(named) if (named := os.environ.get("SWAPCLI_WEIGHTS")) else None)
    manual = f"Take {model.file} from {model.origin}, put it in a folder, and run: swapcli weights fetch --from FOLDER"
    with FileLock(f"{model.path}.lock"):
        if model.is_intact():  # another process got there first
            return model.path
        with whole_file(model.path) as draft:
            try:
                if folder:
                    shutil.copyfile(folder / Path(model.file).name, draft)
                else:
                    download(model, draft)
            except Exception as error:
                cause = str(error).partition("\n")[0] or type(error).__name__
                raise SwapError(f"could not get the {name} model ({cause}). {manual}") from error
            if sha256(draft) != model.sha256:
                raise SwapError(f"the {name} model arrived altered: its sha256 is wrong. {manual}")
    return model.path


def fetch_all(folder: Path | None = None) -> Iterator[str]:
    """Fetch what swapping needs, and the optional models that can be had this way. Yields each name when ready."""
    for name, model in models().items():
        on_offer = (folder / Path(model.file).name).is_file() if folder else model.source != "package"
        if not model.optional or on_offer:
            fetch(name, folder)
            yield name
