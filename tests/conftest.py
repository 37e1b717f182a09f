import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from PIL import Image

from swapcli import Swapper, examples
from swapcli.cli.app import run
from swapcli.media import content

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_signing_key(tmp_path_factory):
    os.environ["SWAPCLI_CONFIG"] = str(tmp_path_factory.mktemp("config"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session")
def swapper():
    return Swapper("mesh", device="cpu")


@pytest.fixture(scope="session")
def faces(swapper):
    """Crops of the example pair: one that smiles, and a serious one in glasses."""
    found = map(swapper.models.read, (examples.SOURCE, examples.TARGET))
    return [swapper.models.crop(picture.pixels, face) for picture, (face,) in found]


@pytest.fixture(scope="session")
def hopper():
    return Image.open(examples.TARGET).convert("RGB").crop((100, 20, 420, 404)).resize((200, 240))


@pytest.fixture(scope="session")
def collins():
    return Image.open(examples.SOURCE).convert("RGB").crop((125, 0, 325, 240))


@pytest.fixture(scope="session")
def likeness(swapper):
    """Cosines of each face in a picture, left to right, to a photo."""

    def measure(picture, photo):
        pixels = np.array(picture if isinstance(picture, np.ndarray) else Image.open(picture).convert("RGB"))
        faces = sorted(swapper.models.detector.find(pixels, thorough=True), key=lambda face: face.box[0])
        return swapper.models.recogniser.embed(pixels, faces) @ swapper.sources.reference(Path(photo))

    return measure


@pytest.fixture
def explicit_scores(monkeypatch):
    """Feed the content check scores: pictures for which `flagged` holds count as explicit."""

    def feed(flagged):
        def scores(picture):
            return np.eye(content.CLASSES)[min(content.THRESHOLDS)] * 0.9 * flagged(picture)

        monkeypatch.setattr(content, "scores", scores)

    return feed


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    def invoke(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return invoke
