"""Everything that the commands print. Results go to stdout; progress, notes and errors to stderr."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from rich.console import Console
from rich.text import Text

from swapcli.errors import SwapError, explain
from swapcli.progress import Update, log, show_progress_with

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def plain(text: object, style: str = "") -> Text:
    """Users' text as text: no markup, and no control codes for the terminal to obey."""
    hidden = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
    unsafe = (c < " " or "\x7f" <= c <= "\x9f" or "\ud800" <= c <= "\udfff" or c in hidden for c in str(text))
    return Text("".join(ascii(c)[1:-1] if bad else c for c, bad in zip(str(text), unsafe, strict=True)), style)


def say(text: object) -> None:
    if not out.quiet:
        out.print(plain(text))


def show_error(error: object) -> None:
    err.print(Text("error: ", "bold red") + plain(error))


@contextmanager
def one_error() -> Iterator[None]:
    """A failure becomes one line, and the exit code."""
    try:
        yield
    except (SwapError, OSError, MemoryError) as error:
        show_error(failure := explain(error))
        sys.exit(failure.exit_code)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))


def finish(errors: Sequence[SwapError]) -> NoReturn:
    """Exit with the errors' code, or with 1 if they disagree."""
    codes = {error.exit_code for error in errors} or {0}
    sys.exit(codes.pop() if len(codes) == 1 else 1)


def show_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    from rich import box
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    out.print(table, soft_wrap=False)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(plain(record.getMessage()))


def set_up(quiet: bool = False, as_json: bool = False) -> None:
    out.quiet = quiet or as_json
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.ERROR if quiet else logging.INFO)

    @contextmanager
    def bar(title: str, unit: str) -> Iterator[Update]:
        from rich import progress

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(20),
            progress.DownloadColumn() if unit == "B" else progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
        )
        with progress.Progress(
            *columns, console=err, transient=True, disable=quiet or not err.is_terminal, refresh_per_second=4
        ) as bars:
            task = bars.add_task(plain(title).plain, total=None, note="")

            def update(done: float, total: float | None = None, note: str = "") -> None:
                speed = bars.tasks[0].speed
                rate = f"{speed:.1f} {unit}/s  " if speed and unit != "B" else ""
                bars.update(task, completed=done, total=total, note=rate + note)

            yield update

    show_progress_with(bar)
