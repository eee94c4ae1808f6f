"""A torch computation, traced once and then run by OpenVINO: on a CPU, two to four times as fast."""

import tempfile
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn

from multicheck import environment
from multicheck.cache import digest
from multicheck.model.checkpoint import Checkpoint, Tensors

environment.configure()

import openvino as ov  # noqa: E402 (importing it reports to its maker, unless `configure` has run)

FLOAT32_TOLERANCE = 1e-3  # the norm of the error, over that of the output

# OpenVINO keeps the buffers of its largest pass, and larger ones than these are no faster.
TOKENS_AT_ONCE = 512
IMAGES_AT_ONCE = 4

Compute = Callable[[nn.Module, Tensors], Tensor]

_in_use: WeakValueDictionary[str, "Exported"] = WeakValueDictionary()


class ExportError(Exception):
    """OpenVINO cannot run this network, or does not get torch's results from it."""


class Exported:
    """Threads may share one, and take turns."""

    def __init__(self, export: Checkpoint) -> None:
        self._export = export  # OpenVINO reads its weights in place
        weights = ov.Tensor(export.weights["model.bin"].numpy(), shared_memory=True)
        core = ov.Core()
        settings = {
            "INFERENCE_PRECISION_HINT": export.files["precision"].decode(),  # its own choice on ARM overflows DeBERTa
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # replicas and workers would all be pinned to the same cores
        }
        model = core.read_model(export.files["model.xml"], weights)
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        self._lock = threading.Lock()

    def __call__(self, inputs: Tensors) -> Tensor:
        columns = [inputs[name] for name in sorted(inputs)]
        rows = IMAGES_AT_ONCE if columns[0].ndim == 4 else max(1, TOKENS_AT_ONCE // columns[0].shape[1])
        parts = zip(*(column.split(rows) for column in columns), strict=True)
        with self._lock:
            return torch.cat([torch.from_numpy(self._request.infer([x.numpy() for x in part])[0]) for part in parts])


def exported(
    identity: str,
    network: Callable[[], nn.Module],
    compute: Compute,
    examples: Sequence[Tensors],
    bfloat16_tolerance: float | None,
) -> Exported:
    """`compute(network(), inputs)`, for inputs that vary in the axes that `examples` do. `identity` covers both.

    It runs in bfloat16 if that has a tolerance and stays within it, and otherwise in float32.
    """
    tolerances = ({"bf16": bfloat16_tolerance} if bfloat16_tolerance else {}) | {"f32": FLOAT32_TOLERANCE}
    shapes = repr([{name: tensor.shape for name, tensor in example.items()} for example in examples])
    key = digest(identity, shapes, ov.get_version(), repr(tolerances))
    if (ready := _in_use.get(key)) is None:
        export = Checkpoint.cached("exported", key, lambda: _export(network(), compute, examples, tolerances))
        ready = _in_use[key] = Exported(export)
    return ready


class _Traceable(nn.Module):
    def __init__(self, network: nn.Module, compute: Compute, names: Sequence[str]) -> None:
        super().__init__()
        self.network, self.compute, self.names = network, compute, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.compute(self.network, dict(zip(self.names, inputs, strict=True)))


@torch.no_grad()
@torch.autocast("cpu", enabled=False)
def _export(
    network: nn.Module, compute: Compute, examples: Sequence[Tensors], tolerances: Mapping[str, float]
) -> Checkpoint:
    """A trace keeps only the branches that its example took, so it is tried on inputs of other sizes too."""
    try:
        graph = _trace(network, compute, examples)
        expected = [compute(network, example) for example in examples]
        for precision, tolerance in tolerances.items():
            export = replace(graph, files={**graph.files, "precision": precision.encode()})
            outputs = zip(map(Exported(export), examples), expected, strict=True)
            if all((ours - true).norm() <= tolerance * true.norm() for ours, true in outputs):
                return export
    except Exception as error:  # the tracer and the converter raise anything
        raise ExportError(" ".join([f"{type(error).__name__}:", *str(error).strip().splitlines()[:1]])) from error
    raise ExportError("Its results are not torch's.")


def _trace(network: nn.Module, compute: Compute, examples: Sequence[Tensors]) -> Checkpoint:
    names = sorted(examples[0])
    sizes = [np.array([example[name].shape for example in examples]) for name in names]
    shapes = [ov.PartialShape(np.where((size == size[0]).all(axis=0), size[0], -1).tolist()) for size in sizes]
    first = tuple(examples[0][name] for name in names)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(_Traceable(network, compute, names).eval(), first, check_trace=False)
        model = ov.convert_model(traced, example_input=first, input=shapes)
        ov.save_model(model, Path(folder, "model.xml"), compress_to_fp16=False)
        weights = torch.from_numpy(np.fromfile(Path(folder, "model.bin"), np.uint8))
        return Checkpoint.of({"model.xml": Path(folder, "model.xml").read_bytes()}, {"model.bin": weights})
