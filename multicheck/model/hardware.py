"""What the machine at hand runs fastest."""

from enum import StrEnum

import torch

from multicheck.environment import asked_runtime
from multicheck.model.recipe import Recipe


class Runtime(StrEnum):
    """What runs an encoder that is not learning."""

    BFLOAT16 = "bfloat16"  # OpenVINO
    FLOAT32 = "float32"  # OpenVINO
    TORCH = "torch"  # in float32


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def best_runtime(recipe: Recipe) -> Runtime:
    asked, device = asked_runtime(), best_device()
    if asked == Runtime.TORCH or device.type != "cpu":
        return Runtime.TORCH
    return Runtime.BFLOAT16 if has_bfloat16(device) and "float32" not in (asked, recipe.precision) else Runtime.FLOAT32


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native. Emulated, it is 6 to 43 times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def training_precision(recipe: Recipe, device: torch.device) -> torch.autocast:
    """Autocast for the training loop. With frozen encoders only a small head is left, which gains nothing by it."""
    pays = has_bfloat16(device) and not recipe.freeze_encoders
    enabled = recipe.precision == "bfloat16" or (recipe.precision == "auto" and pays)
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)
