"""The one place that knows devices, precision, engines and threads."""

import ctypes
import io
import platform
import re
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import torch
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidProtobuf
from torch import Tensor, nn

from swapcli.errors import SwapError, UsageError
from swapcli.files import cache_dir, fingerprint, whole_file

CPU = torch.device("cpu")
_EXPORT_BATCH = 16  # enough to spread the cost of a call, and still fit the cache
_exporting = threading.Lock()  # torch's exporter keeps global state


def choose_device(name: str = "auto") -> torch.device:
    """The named device. One that is asked for and absent is an error, never the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:\d{1,2})?", name):
        raise UsageError(f"--device {name}: choose auto, cpu, cuda, cuda:N or mps")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SwapError(f"--device {name}: there is no such GPU ({torch.cuda.device_count()} found)")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise SwapError("--device mps: there is no Apple GPU")
    return device


def half_precision(device: torch.device, training: bool = False) -> torch.dtype | None:
    """The reduced precision that is faster on this device, if any. bfloat16 is too coarse for finished pictures."""
    if device.type == "cuda":
        return torch.bfloat16 if training and torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if training and device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return None


def autocast(device: torch.device, training: bool = False) -> AbstractContextManager[object]:
    dtype = half_precision(device, training)
    return torch.autocast(device.type, dtype, enabled=dtype is not None)


def batch_size(device: torch.device, size: int) -> int:
    """How many crops of this size to render at once: what fits a CPU's cache, or keeps a GPU busy."""
    return max(1, (9 if device.type == "cpu" else 128) * 256**2 // size**2)


def frames_ahead(device: torch.device) -> int:
    """How many frames to work on at once, where some of that work may be wasted. Only on a GPU is it free."""
    return 2 if device.type == "cpu" else 16


def onnx_session(model: Path | bytes, tuned: bool = False, keep: Path | None = None) -> onnxruntime.InferenceSession:
    """A one-thread session: the networks are small, so cores are better spent on several faces at once.

    Most of its start goes into tuning the model for this processor. It can `keep` the result, which is then `tuned`.
    """
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(keep or "")
    if tuned:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # each session would keep its peak to itself
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class Engine:
    """Runs a network for inference: as a cached ONNX export on the CPU, in torch elsewhere.

    `key` names the weights. `build` is called only when there is no export of them yet. The network takes
    and returns tensors whose first dimension is the batch; an export runs them one by one, at a fixed size,
    unless the axes of its first input are `free`. It runs that many `abreast`, for callers who leave a core idle.
    """

    def __init__(
        self,
        key: str,
        build: Callable[[], nn.Module],
        device: torch.device,
        export: bool = True,
        free: Sequence[int] = (),
        abreast: int = 1,
    ) -> None:
        self.key, self.build, self.device, self.free, self.abreast = key, build, device, free, abreast
        self.network = None if export and device.type == "cpu" else build().eval().to(device)
        self.session: onnxruntime.InferenceSession | None = None

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        outputs = self._run_export(inputs) if self.network is None else self._run_torch(self.network, inputs)
        if not all(output.sum().isfinite() for output in outputs):
            raise SwapError("a network returned numbers that are not finite: its weights are damaged")
        return outputs

    @torch.no_grad()
    def _run_torch(self, network: nn.Module, inputs: Sequence[Tensor]) -> list[Tensor]:
        def run() -> list[Tensor]:
            result = network(*(tensor.to(self.device) for tensor in inputs))
            return [tensor.float() for tensor in ([result] if isinstance(result, Tensor) else result)]

        with autocast(self.device):
            outputs = run()
        overflowed = not all(output.sum().isfinite() for output in outputs)
        return run() if overflowed else outputs

    def _run_export(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        session = self.session or self._open(inputs)
        names = [entry.name for entry in session.get_inputs()]

        def run(*batch: Tensor) -> list[np.ndarray]:
            return session.run(None, {name: rows.contiguous().numpy() for name, rows in zip(names, batch, strict=True)})

        batches = [tensor.split(_EXPORT_BATCH if 0 in self.free else 1) for tensor in inputs]
        if min(self.abreast, len(batches[0])) == 1:
            rows = list(map(run, *batches))
        else:
            with ThreadPoolExecutor(self.abreast) as pool:
                rows = list(pool.map(run, *batches))
        return [torch.cat([torch.from_numpy(part) for part in parts]) for parts in zip(*rows, strict=True)]

    def _open(self, inputs: Sequence[Tensor]) -> onnxruntime.InferenceSession:
        processor = onnxruntime.__version__, dict(torch.cpu.get_capabilities())
        path = cache_dir("engines") / f"{fingerprint(self.key, version('swapcli'), processor)}.onnx"
        with _exporting:
            if not path.exists():  # two processes may both export; each writes a whole file
                try:
                    with whole_file(path) as draft:
                        onnx_session(self._exported(inputs), keep=draft)
                except InvalidProtobuf as error:
                    raise SwapError(f"{path}: cannot be written. Is the disk full?") from error
            self.session = self.session or onnx_session(path, tuned=True)
        return self.session

    def _exported(self, inputs: Sequence[Tensor]) -> bytes:
        with io.BytesIO() as model, warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self.build().eval(),
                tuple(torch.zeros(1, *tensor.shape[1:]) for tensor in inputs),
                model,  # type: ignore[arg-type]
                input_names=["first"],
                dynamic_axes={"first": list(self.free)} if self.free else None,
                dynamo=False,
                opset_version=18,
            )
            return model.getvalue()


def release_memory() -> None:
    """glibc keeps what a thread has freed for that thread alone, so each stage of a job would add to the peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def read_ahead[Item](items: Iterator[Item]) -> Generator[Item]:
    """The same items, each made on another thread while the one before is in use. None ends them."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], most: int = 8) -> Iterator[Result]:
    """`map` on a thread for each core, in order, never more than a few items ahead of the reader."""
    threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    workers = min(most, threads)
    pending: deque[Future[Result]] = deque()
    # The libraries' own threads would only spin against ours.
    torch.set_num_threads(threads // workers)
    cv2.setNumThreads(threads // workers)
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        if isinstance(items, Generator):  # it may be another of these, which must give its threads back first
            items.close()
        torch.set_num_threads(threads)
        cv2.setNumThreads(opencv_threads)
