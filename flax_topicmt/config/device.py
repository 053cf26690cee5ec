"""Settings that say how to use the hardware."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DeviceConfig:
    # The inputs of matrix products; sums and weights are always float32. "auto" takes bfloat16
    # where the device has instructions for it.
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    # Which of the local devices to use; empty for all.
    ids: tuple[int, ...] = ()
    # The most models that one call trains or fine-tunes under vmap. 0 takes one on a CPU, where
    # each core works on its own, and on an accelerator as many as fit its memory.
    chunk: int = 0
    # A cap on the memory that sizes those chunks, in GB; 0 for what the device has free.
    memory: float = 0.0
