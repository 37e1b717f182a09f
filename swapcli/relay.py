"""Frames are rendered a few at a time, on several threads. Each takes up a face where the one before left it."""

from concurrent.futures import Future
from typing import Any, Literal, get_args

Step = Literal["parts", "beard", "flow", "shading", "brightness"]


class Relay:
    def __init__(self) -> None:
        self._own: dict[Step, Future[Any]] = {step: Future() for step in get_args(Step)}
        self._earlier: dict[Step, Future[Any]] = {}

    def follow(self, earlier: "Relay") -> None:
        self._earlier = earlier._own  # not the relay itself, or each would keep all before it alive

    @property
    def follows(self) -> bool:
        return bool(self._earlier)

    def take(self, step: Step) -> Any:
        """Wait for what this step made of the frame before these. None if there is no such frame."""
        return self._earlier[step].result() if self.follows else None

    def give(self, step: Step, last: object) -> None:
        self._own[step].set_result(last)

    def close(self) -> None:
        """After a failure, nothing may be left waiting."""
        for future in self._own.values():
            future.cancel()
