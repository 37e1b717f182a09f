"""The manifest, downloads, and weight files."""

import hashlib
import os
import pickle
import resource
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from swapcli import runtime
from swapcli.errors import SwapError
from swapcli.examples import SOURCE, TARGET
from swapcli.weights import manifest
from swapcli.weights.store import Card, open_weights, save_weights

WHEEL, WEIGHTS = "maker-1.0-py3-none-any.whl", b"the weights"


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index on disk, with one wheel that holds one model."""
    model = manifest.Model("toy", "", "wheel", "maker/toy.bin", hashlib.sha256(WEIGHTS).hexdigest(), 11, "", "", WHEEL)
    monkeypatch.setattr(manifest, "models", lambda: {"toy": model})
    monkeypatch.setenv("SWAPCLI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "simple").as_uri())

    def publish(contents):
        Path("simple/maker").mkdir(parents=True, exist_ok=True)
        Path("simple/maker/index.html").write_text(f'<a href="{WHEEL}">{WHEEL}</a>')
        with zipfile.ZipFile(f"simple/maker/{WHEEL}", "w") as wheel:
            wheel.writestr("maker/toy.bin", contents)

    return publish


def cached():
    return [path for path in Path("cache/models").iterdir() if path.suffix != ".lock"]


def test_two_first_runs_at_once_then_offline(index):
    index(WEIGHTS)
    with ThreadPoolExecutor(2) as pool:
        assert [path.read_bytes() for path in pool.map(manifest.fetch, ["toy", "toy"])] == [WEIGHTS] * 2
    Path(f"simple/maker/{WHEEL}").unlink()
    assert manifest.fetch("toy").read_bytes() == WEIGHTS
    assert len(cached()) == 1


@pytest.mark.parametrize("fault", ["unreachable", "altered", "cut off"])
def test_a_failed_download_names_the_manual_route_and_leaves_nothing(cli, index, fault):
    if fault != "unreachable":
        index(b"other weights")
    if fault == "cut off":
        os.truncate(f"simple/maker/{WHEEL}", 40)
    (line,) = cli("weights", "fetch", code=1).err.splitlines()
    assert "swapcli weights fetch --from FOLDER" in line
    assert not cached()
    Path("toy.bin").write_bytes(WEIGHTS)
    assert cli("weights", "fetch", "--from", ".").out == "toy: ready\n"


def test_a_damaged_cache_is_mended(index):
    index(WEIGHTS)
    manifest.fetch("toy").write_bytes(b"rot")
    assert manifest.fetch("toy").read_bytes() == WEIGHTS


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"ETag": "1", "X-Repo-Commit": "0" * 40, "Content-Length": len(WEIGHTS)}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS)


def test_a_hub_mirror_that_is_given_decades_to_answer():
    script = "from pathlib import Path; from swapcli.weights.download import Model, download\n"
    script += "download(Model('toy', '', 'hub', 'toy.bin', '', 11, '', '', 'maker/toy'), Path('toy.bin'))"
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        mirror = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_ETAG_TIMEOUT": "1500000000"}
        ended = subprocess.run([sys.executable, "-c", script], env=os.environ | mirror, capture_output=True, text=True)
        server.shutdown()
    assert ended.returncode == 0, ended.stderr
    assert Path("toy.bin").read_bytes() == WEIGHTS


def test_the_manifest_matches_what_is_installed(cli):
    listed = cli("weights", "list", "--json").json
    assert all(model["licence"] and model["credit"] for model in listed)
    for model in listed:
        if model["source"] in ("shipped", "package"):
            assert model["present"], model["name"]
            assert manifest.fetch(model["name"]).stat().st_size == model["size"]


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("save", [torch.save, lambda value, name: Path(name).write_bytes(pickle.dumps(value))])
def test_a_pickle_that_carries_code_is_refused(cli, save):
    save({"generator": Trap()}, "bad.ckpt")
    assert "refused" in cli("weights", "import", "bad.ckpt", "-o", "w.safetensors", code=1).err
    assert "not swapcli weights" in cli("swap", SOURCE, TARGET, "--weights", "bad.ckpt", code=1).err
    assert os.listdir() == ["bad.ckpt"]


def test_weights_say_what_they_are(cli):
    save_weights(Path("p.safetensors"), {"a": torch.ones(2)}, Card("parser"))
    assert "parser weights" in cli("swap", SOURCE, TARGET, "--weights", "p.safetensors", code=2).err
    save_weights(Path("t.safetensors"), {"a": torch.ones(2)}, Card("transformer"))
    assert "not those of the transformer" in cli("swap", SOURCE, TARGET, "--weights", "t.safetensors", code=1).err
    save_weights(Path("new.safetensors"), {"a": torch.ones(2)}, Card("transformer", format=99))
    assert "newer swapcli" in cli("swap", SOURCE, TARGET, "--weights", "new.safetensors", code=1).err


def test_format_1_opens():
    header = '{"model": "faceswapper", "preset": "paper", "training": [], "format": 1}'
    save_file({"a": torch.ones(2).half()}, "w.safetensors", {"swapcli": header})
    weights = open_weights("w.safetensors")
    assert (weights.card.preset, weights.tensors()["a"].tolist()) == ("paper", [1, 1])


def test_weights_that_overflow_half_precision_are_not_written():
    with pytest.raises(SwapError, match="not finite"):
        save_weights(Path("w.safetensors"), {"a": torch.tensor([1e6])}, Card("parser"))
    assert not os.listdir()


def test_an_absent_gpu_is_an_error(cli):
    assert "no such GPU" in cli("swap", "--example", "--device", "cuda:63", code=1).err
    cli("swap", "--example", "--device", "tpu", code=2)
    assert not os.listdir()


def test_overflow_in_half_precision_is_redone_in_full_and_nan_is_caught(monkeypatch):
    monkeypatch.setattr(runtime, "half_precision", lambda device, training=False: torch.float16)
    layer = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    layer.weight.fill_(1000)
    engine = runtime.Engine("toy", lambda: layer, runtime.CPU, export=False)
    assert engine(torch.tensor([[1000.0]]))[0].item() == 1e6
    with pytest.raises(SwapError, match="not finite"):
        engine(torch.tensor([[torch.nan]]))


def test_an_export_is_kept_whole_and_only_for_its_own_processor(tmp_path, monkeypatch):
    monkeypatch.setenv("SWAPCLI_CACHE", str(tmp_path))
    layer, x, builds = torch.nn.Conv2d(32, 32, 3).requires_grad_(False), torch.rand(1, 32, 8, 8), []

    def run():
        return runtime.Engine("toy", lambda: builds.append(1) or layer, runtime.CPU)(x)[0]

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(SwapError, match="disk full"):
            run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not os.listdir("engines")
    for _ in range(2):
        torch.testing.assert_close(run(), layer(x))
    assert len(builds) == 2
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"architecture": "another"})
    run()
    assert len(builds) == 3
