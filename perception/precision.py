"""The precision in which networks run by default. Geometry, losses and depth's last layer always use float32."""

import os
from typing import Literal

import torch

from perception_datasets import InputError

Precision = Literal["fp32", "bf16"]


def default_precision(device: torch.device | str) -> Precision:
    """$PERCEPTION_PRECISION, or else bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    asked = os.environ.get("PERCEPTION_PRECISION")
    if asked not in (None, "", "fp32", "bf16"):
        raise InputError(f"PERCEPTION_PRECISION is {asked!r}, but it is fp32 or bf16.")
    return "bf16" if asked == "bf16" or (not asked and _has_bfloat16(torch.device(device))) else "fp32"


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
