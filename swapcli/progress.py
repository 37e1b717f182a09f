"""How long jobs tell their caller what is going on, without knowing about terminals."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

log = logging.getLogger("swapcli")  # INFO records are lines meant for the user


class Update(Protocol):
    def __call__(self, done: float, total: float | None = None, note: str = "") -> None: ...


Display = Callable[[str, str], AbstractContextManager[Update]]


@contextmanager
def _silent(title: str, unit: str) -> Iterator[Update]:
    yield lambda done, total=None, note="": None


_display: Display = _silent


def show_progress_with(display: Display) -> None:
    global _display
    _display = display


def progress(title: str, unit: str) -> AbstractContextManager[Update]:
    """A progress bar for as long as the block runs."""
    return _display(title, unit)
