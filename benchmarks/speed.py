"""Whole-process time and peak memory of the commands, beside their baselines.

    python benchmarks/speed.py CLIP_720P.mp4 PORTRAITS_FOLDER [--only WORD]... [--device cuda]

FaceFusion's best case is this machine's float32 matrix-product rate, in torch or NumPy, whichever is faster,
over the 143 GFLOPs that it needs for a frame. It drifts, so it is measured before and after each case.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

FACEFUSION_GFLOPS = 143
MATRIX_RATE = """
import time, torch
a = torch.randn(2048, 2048)
def seconds(a):
    start = time.perf_counter(); a @ a; return time.perf_counter() - start
print(2 * 2048**3 / min(seconds(each) for each in [a] * 8 + [a.numpy()] * 8) / 1e9)
"""
IN_PROCESS = """
import sys, time, torch
from swapcli import Swapper
from swapcli.networks.faceswapper import PRESETS, FaceSwapper
def show(name, work):
    work(); start = time.perf_counter(); [work() for _ in range(5)]
    print(f"{name:28}{(time.perf_counter() - start) / 5:6.2f} s", flush=True)
source, target, device = sys.argv[1:]
swapper = Swapper(device=device)
show("Swapper.swap, warm", lambda: swapper.swap(source, target, "api.jpg", force=True))
network, image = FaceSwapper(PRESETS["paper"]).to(device), torch.zeros(1, 3, 256, 256, device=device)
with torch.no_grad():
    show("paper FaceSwapper alone", lambda: network(image.new_zeros(1, 512), image, image[:, :1], image).cpu())
"""


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of one Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def facefusion_rate() -> float:
    """Frames a second."""
    return float(subprocess.check_output([sys.executable, "-c", MATRIX_RATE])) / FACEFUSION_GFLOPS


def looped(clip: Path, frames: int, height: int, tiles: int = 1) -> Path:
    """The clip, repeated and scaled; with `tiles`, that many copies each way."""

    def decoded() -> Iterator[av.VideoFrame]:
        while True:
            with av.open(clip) as source:
                yield from source.decode(video=0)

    path, width = Path(f"{frames}-{height}-{tiles}.mp4"), height * 16 // 9
    if not path.exists():
        with av.open(path, "w") as output:
            stream = output.add_stream("libx264", 30, {"preset": "superfast", "crf": "21"}, width=width, height=height)
            for frame in islice(decoded(), frames):
                tile = frame.to_ndarray(width=width // tiles, height=height // tiles, format="rgb24")
                output.mux(stream.encode(av.VideoFrame.from_ndarray(np.tile(tile, (tiles, tiles, 1)), "rgb24")))
            output.mux(stream.encode(None))
    return path


def photos(portraits: list[Path], count: int) -> Path:
    (folder := Path(f"photos-{count}")).mkdir()
    for number, portrait in zip(range(count), cycle(portraits), strict=False):
        (folder / f"{number}.jpg").symlink_to(portrait)
    return folder


def group(portraits: list[Path], faces: int) -> Path:
    """48 megapixels."""
    canvas = np.full((6000, 8000, 3), 128, np.uint8)
    for number, portrait in zip(range(faces), cycle(portraits), strict=False):
        top, left = np.multiply(divmod(number, 6), (1150, 1300))
        canvas[top : top + 1024, left : left + 1024] = cv2.resize(np.array(Image.open(portrait)), (1024, 1024))
    Image.fromarray(canvas).save(path := Path(f"group-{faces}.jpg"), quality=90)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=lambda name: Path(name).resolve())
    parser.add_argument("portraits", type=lambda name: sorted(Path(name).resolve().glob("*.jpg")))
    parser.add_argument("--only", action="append", help="run the cases whose names hold this")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    source, target = arguments.portraits[:2]
    loop = partial(looped, arguments.clip)

    def video(clip: Path, *more: str) -> list[object]:
        return ["video", clip, "--source", source, *more]

    # For each case: how many frames or photos it handles, and its command, made only if it is to run.
    cases: dict[str, tuple[int, Callable[[], list[object]]]] = {
        "one photo": (1, lambda: ["swap", source, target, "-o", "one.jpg"]),
        "100 photos": (100, lambda: ["swap", source, photos(arguments.portraits, 100), "-o", "some"]),
        "1,000 photos": (1000, lambda: ["swap", source, photos(arguments.portraits, 1000), "-o", "many"]),
        "photo of 48 MP": (1, lambda: ["swap", source, group(arguments.portraits, 1)]),
        "photo of 48 MP, 30 faces": (1, lambda: ["swap", source, group(arguments.portraits, 30), "--face", "all"]),
        "progressive, 8 steps": (8, lambda: ["progressive"]),
        "progressive, 64 steps": (64, lambda: ["progressive", "--steps", "64"]),
        "video 720p, default": (900, lambda: video(loop(900, 720))),
        "video 720p, mesh": (300, lambda: video(loop(300, 720), "--generator", "mesh")),
        "video 720p, faceswapper": (300, lambda: video(loop(300, 720), "--generator", "faceswapper")),
        "video 720p, anonymised": (300, lambda: ["video", loop(300, 720)]),
        "video 720p, four faces": (150, lambda: video(loop(150, 720, 2), "--face", "all")),
        "video 1080p, 2 s": (60, lambda: video(loop(60, 1080))),
        "video 1080p, 20 s": (600, lambda: video(loop(600, 1080))),
        "video 4K": (45, lambda: video(loop(45, 2160))),
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run = ("-m", "swapcli")
        for generator in ("mesh", "transformer", "faceswapper"):  # so that no case pays for the one-off exports
            timed(*run, "swap", source, target, "--generator", generator, "-o", "warm.jpg", "--force", "-q")
        print(f"{os.cpu_count()} cores")
        for name, command in (
            ("import torch, torchvision", ("-c", "import torch, torchvision")),
            ("--help", (*run, "--help")),
            ("verify", (*run, "verify", "warm.jpg")),
        ):
            print(f"{name:28}{min(timed(*command)[0] for _ in range(3)):6.2f} s", flush=True)
        subprocess.run([sys.executable, "-u", "-c", IN_PROCESS, source, target, arguments.device], check=True)
        for name, (count, make) in cases.items():
            if not arguments.only or any(word in name for word in arguments.only):
                given, before = make(), facefusion_rate()
                seconds, memory = timed(*run, *given, "--device", arguments.device, "--force", "-q")
                baseline = (before + facefusion_rate()) / 2
                ratio = f"{count / seconds / baseline:6.1f} x FaceFusion's {baseline:.2f}"
                print(f"{name:28}{seconds:6.1f} s{memory:6.2f} GB{count / seconds:6.1f} a second{ratio}", flush=True)


if __name__ == "__main__":
    main()
