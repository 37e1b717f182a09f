"""Joining a video's tracks into people."""

from dataclasses import dataclass

import numpy as np

from swapcli.faces.mesh import box_overlap
from swapcli.faces.recognise import SAME_PERSON
from swapcli.faces.track import Track


@dataclass(eq=False)
class Person:
    tracks: list[Track]

    @property
    def embedding(self) -> np.ndarray:
        total = np.array([track.embeddings for track in self.tracks]).sum(0)
        return total / np.linalg.norm(total)

    @property
    def prominence(self) -> float:
        """Time on screen, weighted by size."""
        return sum(track.size for track in self.tracks)


def people_of(tracks: list[Track], pause: int) -> list[Person]:
    """Most on screen first. A face that comes back in the same place within `pause` frames needs less likeness."""
    people: list[Person] = []
    for track in sorted(tracks, key=lambda track: -track.frames):
        scores = [_fit(track, person, pause) for person in people]
        if scores and max(scores) >= SAME_PERSON + 0.07:  # means of many views are all more alike than single views
            people[int(np.argmax(scores))].tracks.append(track)
        else:
            people.append(Person([track]))
    return sorted(people, key=lambda person: -person.prominence)


def _fit(track: Track, person: Person, pause: int) -> float:
    if any(track.first <= other.last and other.first <= track.last for other in person.tracks):
        return -1  # nobody is in two places at once

    def continues(earlier: Track, later: Track) -> bool:
        soon = earlier.shot == later.shot and 1 < later.first - earlier.last <= pause
        return soon and box_overlap(earlier.face.box, later.entry) > 0.4

    nearby = any(continues(track, other) or continues(other, track) for other in person.tracks)
    return float(track.embedding @ person.embedding) + 0.25 * nearby
