"""Naming outputs, and making sure that writing them loses nothing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from swapcli.errors import SwapError, UsageError
from swapcli.files import cache_dir, fingerprint


def is_folder(output: str | Path) -> bool:
    return str(output).endswith(("/", os.sep)) or Path(output).is_dir() or not Path(output).suffix


def name_outputs(names: Sequence[str], output: str | Path | None, taken: Iterable[Path] = ()) -> list[Path]:
    """A path for each default name, under `-o`. Names that would clash are numbered, in order."""
    if output is not None and not is_folder(output):
        if len(names) > 1:
            raise UsageError(f"{output}: there are {len(names)} results, so this must be a folder")
        return [Path(output)] * len(names)
    used, paths = {str(path).casefold() for path in taken}, []  # some file systems ignore case
    counts: dict[str, int] = {}
    for name in names:
        stem, *ending = name.rsplit(".", 2)
        path = Path(output or "", name)
        while str(path).casefold() in used:
            counts[name] = counts.get(name, 1) + 1
            path = path.with_name(".".join([f"{stem}-{counts[name]}", *ending]))
        used.add(str(path).casefold())
        paths.append(path)
    return paths


def protect_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse outputs that are inputs under any name, or that are each other."""

    def identity(path: Path) -> object:
        return (status.st_dev, status.st_ino) if path.exists() and (status := path.stat()) else path.resolve()

    protected, written = {identity(path) for path in inputs}, set()
    for output in filter(None, outputs):
        if identity(output) in protected:
            raise UsageError(f"{output}: is an input, and inputs are never replaced")
        if identity(output) in written:
            raise UsageError(f"{output}: is named for two results")
        written.add(identity(output))


@contextmanager
def reserved(outputs: Sequence[Path], force: bool, numbered: Sequence[Path] = ()) -> Iterator[None]:
    """Refuse outputs that exist, and keep other runs off them until the block has written them.

    `numbered` pictures that go with them are too many to lock, and are only checked.
    """
    with ExitStack() as locks:
        for output in outputs:
            try:
                locks.enter_context(FileLock(cache_dir("locks") / fingerprint(output.resolve()), timeout=0))
            except Timeout as error:
                raise SwapError(f"{output}: another swapcli is writing it") from error
        for output in (*outputs, *numbered):
            if output.is_dir():
                raise UsageError(f"{output}: is a folder")
            if output.exists() and not force:
                raise SwapError(f"{output}: exists already; --force replaces it")
        yield
