"""A few clear views of a clip's people, for what is settled before it is rendered."""

from collections.abc import Iterable, Iterator
from itertools import islice

from swapcli.faces.mesh import Face
from swapcli.faces.people import Person
from swapcli.media.video.frame import Frame
from swapcli.pipeline.video.survey import Survey

_STRETCH = 30  # frames. They are read without seeking, which is not exact in every format


def _clear_views(survey: Survey, person: Person, count: int) -> dict[int, Face]:
    """The clearest of each stretch at the start of their main appearance."""
    track = max(person.tracks, key=lambda track: track.size)
    starts = range(track.first, track.first + count * _STRETCH, _STRETCH)
    stretches = (survey.faces(track, start, start + _STRETCH - 1) for start in starts)
    return dict(max(faces.items(), key=lambda seen: seen[1].logit) for faces in stretches if faces)


def clear_shots(
    survey: Survey, people: list[Person], frames: Iterable[Frame], each: int
) -> Iterator[tuple[int, tuple[Frame, Face]]]:
    """From one to `each` of every person, with their place in the list. `frames` are those that were surveyed."""
    views = [_clear_views(survey, person, each) for person in people]
    for index, frame in enumerate(islice(frames, max(map(max, views), default=-1) + 1)):
        for place, faces in enumerate(views):
            if index in faces:
                yield place, (frame, faces[index])
