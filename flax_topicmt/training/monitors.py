"""What training shows of itself: its speed, and scalars for TensorBoard."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

# tqdm's own rate and time left would count compilation as training.
BAR_FORMAT = "{l_bar}{bar}| {n_fmt}/{total_fmt} steps [{elapsed}{postfix}]"
_RECENT_STEPS = 100


class Speedometer:
    """The speed of workers that run side by side, from their recent steps."""

    def __init__(self) -> None:
        self._seen: set[tuple[int, Hashable]] = set()
        self._recent: deque[tuple[int, tuple[float, int, int]]] = deque(maxlen=_RECENT_STEPS)

    def add(self, shape: Hashable, seconds: float, steps: int, tokens: int) -> None:
        """A thread's first step of each shape does not count: it compiles, or waits for that."""
        worker = threading.get_ident()
        if (worker, shape) in self._seen:
            self._recent.append((worker, (seconds, steps, tokens)))
        self._seen.add((worker, shape))

    def describe(self, steps_left: int) -> str:
        by_worker = defaultdict(list)
        for worker, sample in self._recent.copy():
            by_worker[worker].append(sample)
        if not by_worker:
            return "compiling"
        totals = np.array([np.sum(samples, axis=0) for samples in by_worker.values()])
        steps, tokens = (totals[:, 1:] / totals[:, :1]).sum(axis=0)
        return f"{tokens:,.0f} tokens/s, {tqdm.format_interval(steps_left / steps)} left"


class Scalars:
    """One event file, which appears with its first scalars."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: Any = None

    def write(self, step: int, scalars: Mapping[str, float]) -> None:
        # SummaryWriter would write from a thread, where a full disk is a traceback.
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto import event_pb2

        if self._writer is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._writer = EventsWriter(str(self._folder.resolve() / "events"), f".{step}")
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        event = event_pb2.Event(wall_time=time.time(), step=step, summary={"value": values})
        self._writer.write_event(event)
        self._writer.flush()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
