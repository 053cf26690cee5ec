"""One member's checkpoints. The only user of orbax."""

import logging
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from flax_topicmt.errors import InputError

Result = TypeVar("Result")

log = logging.getLogger(__name__)

# Orbax numbers its operations with one counter for the whole process.
_ONE_AT_A_TIME = threading.RLock()


@dataclass
class Progress:
    """All that a member remembers of its training, apart from arrays."""

    step: int = 0
    seconds: float = 0.0
    # One entry for each check: step, seconds, loss and bleu.
    history: list[dict[str, float]] = field(default_factory=list)

    @property
    def best(self) -> dict[str, float]:
        """The check with the best dev BLEU, and of equals the latest."""
        return max(reversed(self.history), key=lambda check: check["bleu"])

    @property
    def best_step(self) -> int:
        return int(self.best["step"]) if self.history else self.step

    @property
    def checks_since_best(self) -> int:
        return sum(check["step"] > self.best_step for check in self.history)


class Checkpoints:
    """Each checkpoint holds params, moments and progress, and appears whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._fallback: set[int] = set()

    def steps(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdecimal())

    def _manager(self, writing: bool = False) -> Any:
        import orbax.checkpoint as ocp

        options = ocp.CheckpointManagerOptions(
            enable_async_checkpointing=False,
            create=writing,
            cleanup_tmp_directories=writing,
            save_root_metadata=writing,
        )
        return ocp.CheckpointManager(self.folder, options=options)

    def save(self, params: Any, moments: Any, progress: Progress) -> None:
        """Keeps the best and the latest, and what they were one save ago in case of damage."""
        import orbax.checkpoint as ocp

        items = ocp.args.Composite(
            params=ocp.args.StandardSave(params),
            moments=ocp.args.StandardSave(moments),
            progress=ocp.args.JsonSave(asdict(progress)),
        )
        wanted = {progress.step, progress.best_step}
        try:
            with _ONE_AT_A_TIME, self._manager(writing=True) as manager:
                if progress.step in manager.all_steps():
                    manager.delete(progress.step)  # Resuming passed over it as damaged.
                manager.save(progress.step, args=items, force=True)
                for step in set(manager.all_steps()) - wanted - self._fallback:
                    manager.delete(step)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot save step {progress.step} in {self.folder}; is the disk full? "
                f"Earlier checkpoints are unharmed. {str(error).partition(' [')[0]}"
            ) from error
        self._fallback = wanted

    def _read(self, step: int, **shapes: Any) -> dict[str, Any]:
        """The progress and the named items, as host arrays whatever devices wrote them."""
        import orbax.checkpoint as ocp

        items = {
            name: ocp.args.StandardRestore(
                jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), shape)
            )
            for name, shape in shapes.items()
        }
        with _ONE_AT_A_TIME, self._manager() as manager:
            found = manager.restore(
                step, args=ocp.args.Composite(progress=ocp.args.JsonRestore(), **items)
            )
        return {**found, "progress": Progress(**found["progress"])}

    def _newest_readable(self, read: Callable[[int], Result]) -> Result:
        for step in reversed(self.steps()):
            try:
                return read(step)
            except Exception as error:  # Orbax and TensorStore report damage in many types.
                cause = str(error).partition("\n")[0][:200]
                log.warning(
                    "Passing over damaged checkpoint %s: %s", self.folder / str(step), cause
                )
        raise InputError(
            f"{self.folder} holds no readable checkpoint. Delete it and train again to replace it."
        )

    def progress(self) -> Progress:
        if not self.steps():
            return Progress()
        return self._newest_readable(lambda step: Progress(**vars(self._read(step)["progress"])))

    def latest(self, params: Any, moments: Any) -> tuple[Any, Any, Progress]:
        """The state to resume from, in the shapes given."""
        found = self._newest_readable(lambda step: self._read(step, params=params, moments=moments))
        self._fallback = {found["progress"].step, found["progress"].best_step}
        return found["params"], found["moments"], found["progress"]

    def params(self, shapes: Any, step: int | str = "best") -> Any:
        """`step` is "best", "latest" or the number of a kept checkpoint."""

        def read(newest: int) -> Any:
            wanted = self._read(newest)["progress"].best_step if step == "best" else newest
            return self._read(wanted, params=shapes)["params"]

        if step in ("best", "latest"):
            return self._newest_readable(read)
        if str(step) not in map(str, self.steps()):
            kept = ", ".join(map(str, self.steps()))
            raise InputError(f"{self.folder} has no step {step}. It has best, latest, {kept}.")
        return self._read(int(step), params=shapes)["params"]
