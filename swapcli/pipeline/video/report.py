"""What became of every frame, for the user to review."""

import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

from swapcli.errors import SwapError
from swapcli.faces.select import Source
from swapcli.pipeline.video.cast import Role
from swapcli.pipeline.video.survey import Survey


@dataclass(frozen=True)
class Stretch:
    person: int | None  # None for something that only may be a face
    first_frame: int  # counted from 0 in the output
    last_frame: int
    start: float  # seconds in the input
    end: float


@dataclass(frozen=True)
class VideoReport:
    clip: Path
    output: Path
    frames: int = 0
    untouched: int = 0  # frames that passed through
    resumed_at: int = 0
    people: dict[int, Source] = field(default_factory=dict)  # the source of each, by their number
    left: int = 0  # people who were found and not chosen
    blurred: list[Stretch] = field(default_factory=list)
    unswapped: list[Stretch] = field(default_factory=list)  # where a chosen person was not followed, or not there
    error: SwapError | None = None


def make_report(
    database: sqlite3.Connection, survey: Survey, roles: list[Role], output: Path, resumed_at: int
) -> VideoReport:
    def stretches(person: int, query: str) -> list[Stretch]:
        # Consecutive frames share the difference between their number and their rank.
        ranked = f"SELECT frame, frame - row_number() OVER (ORDER BY frame) AS run FROM ({query})"
        runs = f"SELECT min(frame), max(frame) FROM ({ranked}) GROUP BY run"
        found = database.execute(runs, (person,)).fetchall()
        return [
            Stretch(person or None, first, last, survey.time_of(first), survey.time_of(last)) for first, last in found
        ]

    people = {role.number: role.source for role in roles}
    blurred = "SELECT DISTINCT frame FROM events WHERE person = ? AND what = 'blurred'"
    missed = "SELECT frame FROM frames EXCEPT SELECT frame FROM events WHERE person = ?"
    (touched,) = database.execute("SELECT count(DISTINCT frame) FROM events").fetchone()
    return VideoReport(
        survey.clip.path,
        output,
        survey.frames,
        survey.frames - touched,
        resumed_at,
        people,
        len(survey.people) - len(people),
        [stretch for person in (*people, 0) for stretch in stretches(person, blurred)],
        [stretch for person in people for stretch in stretches(person, missed)],
    )
