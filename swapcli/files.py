"""Where swapcli keeps things, and writing a file whole or not at all."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs


def cache_dir(topic: str) -> Path:
    """A folder for what can be downloaded or computed again."""
    folder = Path(os.environ.get("SWAPCLI_CACHE") or platformdirs.user_cache_dir("swapcli")) / topic
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".swapcli-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        if not error.filename or str(error.filename) == str(draft):
            error.filename = str(path)  # the draft's name would mean nothing to the user
        raise
    finally:
        with suppress(OSError):  # it is gone, or could never be made
            draft.unlink()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*parts: object) -> str:
    """A short name for a combination of settings."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]
