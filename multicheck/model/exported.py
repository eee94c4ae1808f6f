"""A torch computation, traced once and then run by OpenVINO: on a CPU, two to four times as fast."""

import tempfile
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn

from multicheck import environment
from multicheck.cache import Cache, digest
from multicheck.model.checkpoint import Checkpoint

environment.configure()

import openvino as ov  # noqa: E402 (importing it reports to its maker, unless `configure` has run)

CACHE_BYTES = 8_000_000_000
TOLERANCE = 1e-3  # of the largest output, in float32

# OpenVINO keeps the buffers of its largest pass, and larger ones than these are no faster.
TOKENS_AT_ONCE = 512
IMAGES_AT_ONCE = 4

Inputs = Mapping[str, Tensor]
Compute = Callable[[nn.Module, Inputs], Tensor]

_in_use: WeakValueDictionary[tuple[str, bool], "Exported"] = WeakValueDictionary()


class ExportError(Exception):
    """OpenVINO cannot run this network, or does not get torch's results from it."""


class Exported:
    """Threads may share one, and take turns."""

    def __init__(self, export: Checkpoint, *, bfloat16: bool) -> None:
        self._export = export  # OpenVINO reads its weights in place
        weights = ov.Tensor(export.weights["model.bin"].numpy(), shared_memory=True)
        core = ov.Core()
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",  # never its own choice: DeBERTa overflows f16
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # replicas and workers would all be pinned to the same cores
        }
        model = core.read_model(export.files["model.xml"], weights)
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        self._lock = threading.Lock()

    def __call__(self, inputs: Inputs) -> Tensor:
        columns = [inputs[name] for name in sorted(inputs)]
        rows = IMAGES_AT_ONCE if columns[0].ndim == 4 else max(1, TOKENS_AT_ONCE // columns[0].shape[1])
        parts = zip(*(column.split(rows) for column in columns), strict=True)
        with self._lock:
            return torch.cat([torch.from_numpy(self._request.infer([x.numpy() for x in part])[0]) for part in parts])


def exported(
    identity: str, network: Callable[[], nn.Module], compute: Compute, examples: Sequence[Inputs], *, bfloat16: bool
) -> Exported:
    """`compute(network(), inputs)`, for inputs that vary in the axes that `examples` do. `identity` covers both."""
    key = digest(identity, ov.get_version(), *sorted(examples[0]))
    if (ready := _in_use.get((key, bfloat16))) is None:
        export = Checkpoint.cached(Cache("exported", CACHE_BYTES), key, lambda: _export(network(), compute, examples))
        ready = _in_use[key, bfloat16] = Exported(export, bfloat16=bfloat16)
    return ready


class _Traceable(nn.Module):
    def __init__(self, network: nn.Module, compute: Compute, names: Sequence[str]) -> None:
        super().__init__()
        self.network, self.compute, self.names = network, compute, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.compute(self.network, dict(zip(self.names, inputs, strict=True)))


@torch.no_grad()
@torch.autocast("cpu", enabled=False)
def _export(network: nn.Module, compute: Compute, examples: Sequence[Inputs]) -> Checkpoint:
    names = sorted(examples[0])
    sizes = [np.array([example[name].shape for example in examples]) for name in names]
    shapes = [np.where((size == size[0]).all(axis=0), size[0], -1).tolist() for size in sizes]
    first = tuple(examples[0][name] for name in names)
    try:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            traced = torch.jit.trace(_Traceable(network, compute, names).eval(), first, check_trace=False)
            model = ov.convert_model(traced, example_input=first, input=[ov.PartialShape(shape) for shape in shapes])
            ov.save_model(model, Path(folder, "model.xml"), compress_to_fp16=False)
            weights = torch.from_numpy(np.fromfile(Path(folder, "model.bin"), np.uint8))
            export = Checkpoint.of({"model.xml": Path(folder, "model.xml").read_bytes()}, {"model.bin": weights})
        # A trace keeps only the branches that its example took, so try it on inputs of other sizes.
        run = Exported(export, bfloat16=False)
        for example in examples:
            expected = compute(network, example)
            torch.testing.assert_close(run(example), expected, rtol=0, atol=TOLERANCE * float(expected.abs().max()))
    except Exception as error:  # the tracer and the converter raise anything
        raise ExportError(f"{type(error).__name__}: {str(error).strip().splitlines()[0]}") from error
    return export
