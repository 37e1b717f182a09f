"""The hidden folder beside an output in which an unfinished job waits."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from swapcli.errors import ContentRefusedError, NoFaceError, SwapError, UsageError
from swapcli.files import fingerprint
from swapcli.pipeline.video.survey import is_surveyed


@contextmanager
def workspace(output: Path, key: str) -> Iterator[tuple[Path, sqlite3.Connection]]:
    """A folder and a database that outlive an interruption. Work done under another `key` is thrown away.

    The caller must have `reserved` the output, which keeps other runs out of the folder.
    """
    name = fingerprint(output.resolve())
    parent = next(folder for folder in output.absolute().parents if folder.is_dir())
    folder = parent / f".swapcli-unfinished-{name[:8]}"
    path = folder / f"{key}.sqlite"
    if not path.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
    worth_keeping = False
    try:
        with closing(sqlite3.connect(path)) as database:
            try:
                yield folder, database
            except (ContentRefusedError, NoFaceError, UsageError):  # the same command would only fail again
                raise
            except BaseException:
                database.rollback()
                worth_keeping = is_surveyed(database)
                raise
    except sqlite3.OperationalError as error:
        raise SwapError(f"{output}: {error}; the same command carries on from the last finished part") from error
    finally:
        if not worth_keeping:
            shutil.rmtree(folder)
