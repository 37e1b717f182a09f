"""`swapcli train`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from swapcli.cli import console, options


def train(
    data: Annotated[str, Option(metavar="celeba|celeba-hq|FOLDER", help="In a folder, sub-folders are people.")],
    root: Annotated[Path, Option(help="Where celeba/ or celeba-hq/ lies.")] = Path("data"),
    model: Annotated[
        Literal[
            "faceswapper",
            "transformer",
            "restorer",
            "polisher",
            "inventor",
            "retoucher",
            "parser",
            "spotter",
            "optician",
            "encoder",
            "witness",
            "bystander",
            "face-model",
            "sketch",
        ],
        Option(help="What to train."),
    ] = "faceswapper",
    preset: Annotated[
        Literal["compact", "paper"], Option(help="compact trains on two cores; paper is as published.")
    ] = "compact",
    steps: Annotated[int | None, Option(min=1, help="The step to stop at. Default: the preset's.")] = None,
    init: Annotated[
        str | None, Option(metavar="WEIGHTS", help="Start from these weights; `shipped` means ours.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="RUN", help="The run's folder. Default: runs/MODEL.")
    ] = None,
    recognizer: Annotated[
        str | None,
        Option(metavar="MODEL", help="For the identity loss: encoder, facenet, or an ArcFace-style ONNX file."),
    ] = None,
    perceptual: Annotated[
        Literal["vgg19", "untrained"] | None, Option(help="The paper transformer's feature network.")
    ] = None,
    batch: Annotated[
        int | None, Option(min=1, help="Depart from the preset's batch, counted over all processes.")
    ] = None,
    rate: Annotated[float | None, Option(min=1e-9, help="Depart from the preset's learning rate.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32, help="Decides the starting weights and the order of examples.")] = 0,
    device: options.Device = "auto",
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train a model, and write RUN/weights.safetensors. Repeat the command to resume."""
    console.set_up(quiet, as_json)
    from swapcli.training import loop
    from swapcli.training.recipe import Settings

    settings = Settings(data, model, preset, root, steps, batch, rate, seed, init, recognizer, perceptual)
    weights = loop.train(settings, output or Path("runs", model), device)
    console.say(weights)
    if as_json:
        console.show_json({"weights": weights})
