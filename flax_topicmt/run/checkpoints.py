"""One member's checkpoints. The only user of orbax."""

import json
import logging
import re
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from flax_topicmt.errors import InputError
from flax_topicmt.run import files

Result = TypeVar("Result")

log = logging.getLogger(__name__)

# Until a model has learned to attend, its BLEU wanders below this, and tells nothing.
PLATEAU = 2.0

# Orbax numbers its operations with one counter for the whole process.
_ONE_AT_A_TIME = threading.Lock()
# TensorStore reports every failure as a ValueError. The rest come from JSON of another shape.
_DAMAGE = (OSError, ValueError, KeyError, TypeError)


@dataclass
class Progress:
    """All that a member remembers of its training, apart from arrays."""

    step: int = 0
    seconds: float = 0.0
    # One entry for each check: step, seconds, loss and bleu.
    history: list[dict[str, float]] = field(default_factory=list)

    def merit(self, step: int) -> tuple[float, int]:
        """Orders steps by their dev BLEU. Of equals, and on the plateau, the later is better."""
        scores = (max(check["bleu"], PLATEAU) for check in self.history if check["step"] == step)
        return next(scores, 0.0), step

    @property
    def best(self) -> dict[str, float]:
        return max(self.history, key=lambda check: self.merit(int(check["step"])))

    @property
    def best_step(self) -> int:
        return int(self.best["step"]) if self.history else self.step

    @property
    def checks_since_best(self) -> int:
        best = self.best_step
        return sum(check["step"] > best for check in self.history)


def _checksum(arrays: Any) -> int:
    checksum = 0
    for leaf in jax.tree.leaves(arrays):
        checksum = zlib.crc32(np.ascontiguousarray(leaf).data, checksum)
    return checksum


def _cause(error: Exception) -> str:
    """Without the specifications and source lines that TensorStore adds in brackets."""
    return re.split(r"\n| \[", str(error))[0]


def _read_progress(checkpoint: Path) -> Progress:
    saved = json.loads((checkpoint / "progress/metadata").read_bytes())
    return Progress(saved["step"], saved["seconds"], saved["history"])


def _read_arrays(checkpoint: Path, item: str, shapes: Any) -> Any:
    """As host arrays, whatever devices wrote them.

    It follows orbax's Checkpoint Format Guide. Importing orbax would take longer than reading.
    """
    import tensorstore

    folder, context = checkpoint / item, tensorstore.Context()
    is_zarr3 = json.loads((folder / "_METADATA").read_bytes())["use_zarr3"]
    store = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{folder}/"}}

    def start(path: Any, leaf: Any) -> Any:
        name = ".".join(part.key for part in path)
        spec = {"driver": "zarr3" if is_zarr3 else "zarr", "kvstore": store, "path": name}
        form = {"shape": leaf.shape, "dtype": leaf.dtype}
        return tensorstore.open(spec, read=True, context=context, **form).result().read()

    arrays = jax.tree.map(lambda read: read.result(), jax.tree.map_with_path(start, shapes))
    # Orbax itself would not notice a changed byte in an array.
    checksums = json.loads((checkpoint / "_CHECKPOINT_METADATA").read_bytes())["custom_metadata"]
    if item in checksums and checksums[item] != _checksum(arrays):
        raise ValueError(f"its {item} do not match their checksum")
    return arrays


def _is_news(record: logging.LogRecord) -> bool:
    """Each of orbax's threads logs a traceback for the failure that `save` goes on to report."""
    return "_SignalingThread.run() raised" not in str(record.msg)


def _write(checkpoint: Path, progress: Progress, **arrays: Any) -> None:
    import orbax.checkpoint as ocp

    logging.getLogger("absl").addFilter(_is_news)
    items = {name: ocp.args.StandardSave(tree) for name, tree in arrays.items()}
    # Of several processes, only the first one saves. Orbax must not wait for the others.
    alone = ocp.options.MultiprocessingOptions(active_processes={0})
    options = ocp.CompositeOptions(multiprocessing_options=alone)
    handler = ocp.CompositeCheckpointHandler(composite_options=options)
    with _ONE_AT_A_TIME, ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
        checkpointer.save(
            checkpoint,
            ocp.args.Composite(progress=ocp.args.JsonSave(asdict(progress)), **items),
            custom_metadata={name: _checksum(tree) for name, tree in arrays.items()},
        )


class Checkpoints:
    """Each holds params, moments and progress, and appears and disappears whole.

    Reading writes nothing and takes no lock. `save` and `resume` are for the trainer.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._fallback: set[int] = set()

    def steps(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdecimal())

    def progress(self) -> Progress:
        return self._first_readable(_read_progress) if self.steps() else Progress()

    def params(self, shapes: Any, step: int | str = "best") -> Any:
        """`step` is "best", "latest" or the number of a kept checkpoint."""

        def order(steps: list[int]) -> list[int]:
            if step == "latest":
                return steps
            if step == "best":
                return sorted(steps, key=self.progress().merit)
            if str(step) not in map(str, steps):
                kept = ", ".join(map(str, steps))
                raise InputError(f"{self.folder} has no step {step}. It has best, latest, {kept}.")
            return [int(step)]

        return self._first_readable(lambda path: _read_arrays(path, "params", shapes), order)

    def resume(self, **shapes: Any) -> tuple[dict[str, Any], Progress]:
        """The named items of the newest sound checkpoint. Newer ones are set aside."""

        def read(path: Path) -> tuple[dict[str, Any], Progress]:
            items = {name: _read_arrays(path, name, shape) for name, shape in shapes.items()}
            return items, _read_progress(path)

        items, progress = self._first_readable(read)
        for step in self.steps():
            if step > progress.step:
                aside = self.folder / f"{step}.damaged"
                files.remove(aside)
                self._path(step).rename(aside)
                log.warning("Moved it to %s, and went back to step %d.", aside, progress.step)
        self._fallback = {progress.step, progress.best_step}
        return items, progress

    def save(self, params: Any, moments: Any, progress: Progress) -> None:
        """Keeps the best and the latest, and what they were one save ago in case of damage."""
        try:
            self._sweep()
            with files.drafting(self._path(progress.step)) as draft:
                _write(draft, progress, params=params, moments=moments)
        except (OSError, ValueError) as error:
            # TensorStore's other writes go on for a moment, and there is nothing to wait on.
            time.sleep(1)
            with suppress(OSError):  # The next save sweeps again.
                self._sweep()
            cause = getattr(error, "strerror", None) or _cause(error).rpartition(": ")[2]
            raise InputError(
                f"Cannot save step {progress.step} in {self.folder}: {cause}. Earlier checkpoints "
                "are unharmed. If the disk is full, make room; the same command then resumes."
            ) from error
        wanted = {progress.step, progress.best_step}
        for step in set(self.steps()) - wanted - self._fallback:
            self._path(step).rename(self.folder / f"{step}{files.DRAFT}")
        self._sweep()
        self._fallback = wanted

    def _path(self, step: int) -> Path:
        return self.folder / str(step)

    def _sweep(self) -> None:
        """Deletes checkpoints that are half written or no longer wanted."""
        for path in self.folder.glob(f"*{files.DRAFT}*"):
            files.remove(path)

    def _first_readable(
        self, read: Callable[[Path], Result], order: Callable[[list[int]], list[int]] = sorted
    ) -> Result:
        """Tries the steps from the last in `order` to the first."""
        steps, faults = self.steps(), []
        for step in reversed(order(steps)):
            try:
                result = read(self._path(step))
            except _DAMAGE as error:
                if self.steps() != steps:  # A trainer came between, and may have deleted it.
                    return self._first_readable(read, order)
                faults.append(f"The checkpoint {self._path(step)} is damaged: {_cause(error)}.")
            else:
                for fault in faults:
                    log.warning("%s", fault)
                return result
        raise InputError(
            f"{' '.join(faults)} Restore it from a copy, or delete {self.folder} and train again."
        )
