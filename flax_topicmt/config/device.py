"""Settings that say how to use the hardware."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from flax_topicmt.config.values import Count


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
    # For several hosts: the HOST:PORT at which process 0 listens, how many processes there are,
    # and which of them this is, from 0.
    coordinator: str = ""
    processes: Count = 1
    process: int = 0
    # Seconds for which a process waits for the others to start, to show a sign of life, or to exit.
    timeout: Count = 300

    def alone(self) -> Self:
        """Without the settings that hold for one launch on several hosts, as a run stores it."""
        return replace(self, coordinator="", processes=1, process=0)
