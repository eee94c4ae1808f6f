"""Any timm vision encoder. timm and torchvision are imported only when a network is built."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import torch
from PIL import Image
from pydantic import BaseModel
from torch import Tensor, nn

from multicheck.data.images import decode
from multicheck.model.checkpoint import Checkpoint, Tensors
from multicheck.model.encoder import Encoder
from multicheck.model.hardware import Runtime

_LONGEST = 16  # times the short side


class Framing(BaseModel):
    """How a network wants its pictures: timm's configuration, and the geometry of timm's evaluation transform."""

    input_size: tuple[int, int, int]
    interpolation: str
    crop_pct: float = 0.875
    crop_mode: Literal["center", "squash", "border"] = "center"
    mean: tuple[float, ...]
    std: tuple[float, ...]
    reduced: bool = False  # decode large JPEGs at a reduced size: quicker, and not quite the same pixels

    def frame(self, data: bytes) -> Image.Image:
        _, height, width = self.input_size
        wanted = math.floor(width / self.crop_pct), math.floor(height / self.crop_pct)
        image = decode(data, least_side=max(wanted) if self.reduced else None)
        if self.crop_mode == "center":  # the short side is scaled up, so a thin strip would grow to gigabytes
            image = _middle(image, min(image.width, _LONGEST * image.height), min(image.height, _LONGEST * image.width))
        scaled = image.resize(self._scaled_size(image, wanted), Image.Resampling[self.interpolation.upper()])
        if self.crop_mode != "border":
            return _middle(scaled, width, height)
        canvas = Image.new("RGB", wanted, tuple(round(255 * level) for level in self.mean))
        canvas.paste(scaled, ((canvas.width - scaled.width) // 2, (canvas.height - scaled.height) // 2))
        return _middle(canvas, width, height)

    def _scaled_size(self, image: Image.Image, wanted: tuple[int, int]) -> tuple[int, int]:
        if self.crop_mode == "squash":
            return wanted
        if self.crop_mode == "center" and wanted[0] == wanted[1]:
            return wanted[0] * image.width // min(image.size), wanted[1] * image.height // min(image.size)
        ratio = (max if self.crop_mode == "border" else min)(image.width / wanted[0], image.height / wanted[1])
        return max(1, round(image.width / ratio)), max(1, round(image.height / ratio))


class ImageEncoder(Encoder):
    bfloat16_tolerance = 0.02  # ResNet18 and ViT are within it. ResNet50 is not, and would change over 1% of labels.

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, *, reduced: bool) -> None:
        super().__init__(checkpoint, runtime)
        self.framing = Framing(**checkpoint.json()["pretrained_cfg"], reduced=reduced)
        self.shape = (*self.framing.input_size[1:], 3)
        self.has_batch_norm = any(name.endswith("running_mean") for name in checkpoint.weights)

    @property
    def identity(self) -> str:
        return f"{super().identity} {self.framing.reduced}"

    def empty_network(self) -> nn.Module:
        import timm

        with self.checkpoint.folder() as folder:
            network = timm.create_model(f"local-dir:{folder}", num_classes=0)
        return network.to(memory_format=torch.channels_last)

    def compute(self, network: nn.Module, inputs: Tensors) -> Tensor:
        """Pixels stay bytes until they reach the device, which moves a quarter of the data."""
        pixels = inputs["pixels"].permute(0, 3, 1, 2).float() / 255
        mean, std = (pixels.new_tensor(values).view(-1, 1, 1) for values in (self.framing.mean, self.framing.std))
        features: Tensor = network((pixels - mean) / std)
        return features

    def examples(self) -> Sequence[Tensors]:
        noise = np.random.default_rng(0).integers(256, size=(3, *self.shape), dtype=np.uint8)
        return [{"pixels": part} for part in torch.from_numpy(noise).split(2)]

    def collate(self, images: Sequence[bytes]) -> Tensor:
        """Image files -> [N, H, W, 3] bytes. N may be 0."""
        pixels = np.empty((len(images), *self.shape), np.uint8)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            for row, picture in enumerate(pool.map(self.framing.frame, images)):
                pixels[row] = np.asarray(picture)
        return torch.from_numpy(pixels)

    def forward(self, pixels: Tensor) -> Tensor:
        """[N, H, W, 3] bytes -> [N, width]."""
        # Batch norm that is synchronised across workers needs every one of them, even one with no images.
        if not len(pixels) and not (self.training and self.network is not None and self.has_batch_norm):
            return torch.zeros(0, self.width)
        return self.run({"pixels": pixels})


def _middle(image: Image.Image, width: int, height: int) -> Image.Image:
    left, top = round((image.width - width) / 2), round((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))
