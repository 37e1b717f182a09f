"""Swap faces in photos and video. Every result is labelled as synthetic."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# These libraries read their switches on import, so they are set before any of them loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
if (_patience := os.environ.get("HF_HUB_ETAG_TIMEOUT", "")).isdecimal():
    # A mirror's users may allow it decades, and a wait of over 24 days overflows in httpcore2.
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(_patience), 86_400))

if TYPE_CHECKING:
    from swapcli.errors import SwapError as SwapError
    from swapcli.faces.select import Choice as Choice
    from swapcli.generators.base import Look as Look
    from swapcli.media.label import verify as verify
    from swapcli.pipeline.api import Swapper as Swapper
    from swapcli.pipeline.jobs import pairs_of as pairs_of
    from swapcli.pipeline.jobs import plan as plan
    from swapcli.pipeline.jobs import read_pairs as read_pairs
    from swapcli.pipeline.video.job import VideoOptions as VideoOptions

# Imported on first use, so that `swapcli --help` does not wait for torch.
_HOMES = {
    "SwapError": "errors",
    "Choice": "faces.select",
    "Look": "generators.base",
    "verify": "media.label",
    "Swapper": "pipeline.api",
    "pairs_of": "pipeline.jobs",
    "plan": "pipeline.jobs",
    "read_pairs": "pipeline.jobs",
    "VideoOptions": "pipeline.video.job",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'swapcli' has no attribute {name!r}")
    return getattr(import_module(f"swapcli.{_HOMES[name]}"), name)
