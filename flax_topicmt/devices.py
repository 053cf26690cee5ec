"""The hardware: which devices, in what precision, and how many models at a time."""

import ctypes
import logging
import math
import mmap
import os
import platform
import queue
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import jax
import platformdirs

from flax_topicmt.config import DeviceConfig
from flax_topicmt.errors import InputError
from flax_topicmt.hosts import join

Task = TypeVar("Task")
Result = TypeVar("Result")
Device = Any

log = logging.getLogger(__name__)

NVIDIA_DRIVER = Path("/dev/nvidiactl")
# Beyond this, larger chunks only add padding.
_LARGEST_CHUNK = 256


def _tune_glibc(small_buffers: bool) -> None:
    """XLA frees its temporary buffers after every call. Left to itself, glibc hands them back to
    the kernel, and each call pays for their page faults again.

    Only the main arena keeps a buffer of over 64 MB. But threads that make many small products
    spend up to half of their time waiting for its lock, so those get an arena each.
    """
    libc = ctypes.CDLL(None)
    trim_threshold, top_pad, mmap_max, arena_max = -1, -2, -4, -8
    arenas = {top_pad: 2**26} if small_buffers else {arena_max: 1}
    for option, value in ({trim_threshold: 2**31 - 1, mmap_max: 0} | arenas).items():
        libc.mallopt(option, value)
    # Grows the heap by untouched addresses, so that what it later holds lies on huge pages.
    size, libc.valloc.restype = ctypes.c_size_t(2**30), ctypes.c_void_p
    addresses = ctypes.c_void_p(libc.valloc(size))
    if addresses:
        libc.madvise(addresses, size, mmap.MADV_HUGEPAGE)
    libc.free(addresses)


_prepared = threading.Event()


def _prepare_process(small_buffers: bool) -> None:
    """The first call decides, as threads keep their arenas."""
    if _prepared.is_set():
        return
    _prepared.set()
    if platform.libc_ver()[0] == "glibc":
        _tune_glibc(small_buffers)
    if jax.config.values["jax_compilation_cache_dir"] is None:
        update: Callable[[str, object], None] = jax.config.update
        update("jax_compilation_cache_dir", platformdirs.user_cache_dir("flax_topicmt"))
        update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _is_fast_in_bfloat16(device: Device) -> bool:
    if device.platform == "cpu":
        description = Path("/proc/cpuinfo")
        return description.exists() and "avx512_bf16" in description.read_text()
    # NVIDIA's cards have it from Ampere on. Other accelerators report no such number.
    capability = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return not capability.isdigit() or int(capability) >= 8


def _free_memory(device: Device) -> int:
    statistics = device.memory_stats()
    return int(statistics["bytes_limit"] - statistics["bytes_in_use"])


class Hardware:
    """`devices` are this process's, and `all_devices` those of all its `hosts`."""

    def __init__(self, config: DeviceConfig, small_buffers: bool = False) -> None:
        _prepare_process(small_buffers)
        self.config, self.hosts = config, join(config)
        visible = jax.local_devices()
        if any(index >= len(visible) for index in config.ids):
            raise InputError(f"device.ids takes numbers from 0 to {len(visible) - 1} here.")
        self.devices = [visible[index] for index in dict.fromkeys(config.ids)] or visible
        self.on_cpu = self.devices[0].platform == "cpu"
        self.dtype: str = config.precision
        if config.precision == "auto":
            self.dtype = "bfloat16" if _is_fast_in_bfloat16(self.devices[0]) else "float32"
        self.cores = (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
        # Small models keep cores busier side by side than with each product split among them.
        self.workers = max(len(self.devices), self.cores if self.on_cpu else 1)
        ids = self.hosts.gather(f"device.precision={self.dtype}", [d.id for d in self.devices])
        by_id = {device.id: device for device in jax.devices()}
        self.all_devices = [by_id[number] for numbers in ids for number in numbers]

    def announce(self) -> None:
        kinds = Counter(device.device_kind for device in self.all_devices)
        names = ", ".join(f"{count} x {kind}" for kind, count in kinds.items())
        cores = f" with {self.cores} cores" if self.on_cpu else ""
        hosts = f" in {self.hosts.count} processes" if self.hosts.count > 1 else ""
        log.info("Devices: %s%s, multiplying in %s.", names, hosts or cores, self.dtype)
        if self.on_cpu and NVIDIA_DRIVER.exists():
            log.warning(
                "Warning: this machine has an NVIDIA card that JAX is not using. "
                'Install the cuda extra (pip install ".[cuda]") and leave JAX_PLATFORMS unset.'
            )

    @cached_property
    def memory(self) -> float:
        """The bytes that may be used on each device, as they were when first asked for."""
        if self.on_cpu:
            return math.inf
        return min(self.config.memory * 1e9 or math.inf, *map(_free_memory, self.devices))

    def capacity(self, bytes_each: float) -> int:
        """How many models of this size one call takes on one device."""
        if self.config.chunk or self.on_cpu:
            return self.config.chunk or 1
        return int(min(max(self.memory // bytes_each, 1), _LARGEST_CHUNK))

    def map(
        self, function: Callable[[Device, Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        """`function(device, task)` for each task, side by side, with results in order."""
        idle: queue.SimpleQueue[Device] = queue.SimpleQueue()
        for worker in range(self.workers):
            idle.put(self.devices[worker % len(self.devices)])

        def call(task: Task) -> Result:
            device = idle.get()
            try:
                return function(device, task)
            finally:
                idle.put(device)

        with ThreadPoolExecutor(self.workers) as pool:
            yield from pool.map(call, tasks)


def shrinking(attempt: Callable[[int], Result], chunk: int) -> tuple[Result, int]:
    """Calls `attempt(chunk)`, halving the chunk while memory runs out. Gives the size that fit."""
    while True:
        try:
            return attempt(chunk), chunk
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            if chunk == 1:
                raise InputError(
                    "One model does not fit in the device's memory. Lower train.batch, "
                    "adapt.batch or search.beam, whichever applies."
                ) from error
            chunk //= 2
            log.warning("The device ran out of memory; going on with %d models at a time.", chunk)
