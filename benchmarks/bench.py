"""Takes measurements, each in a process of its own, and keeps them in the work directory.

It imports neither JAX nor PyTorch, because a child's peak memory is never below its parent's.
"""

import hashlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from task import Figures

ROOT = Path(__file__).resolve().parent.parent
CORES = len(os.sched_getaffinity(0))
Keys = dict[str, Any]
# Gives the figures of a round, from the work directory if it has been measured before.
Measurement = Callable[[int], Figures]


def execute(command: Sequence[object], cache: Path) -> tuple[Figures, str]:
    """A whole process's seconds, peak memory and whether it compiled, and what it printed."""
    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "CUDA_VISIBLE_DEVICES": card}
    # A checkout needs its bytecode written, as the peer's installed packages have theirs.
    for name in ("JAX_COMPILATION_CACHE_DIR", "PYTHONDONTWRITEBYTECODE"):
        environment.pop(name, None)
    cached = set(cache.rglob("*"))
    words, start = list(map(str, command)), time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read().decode() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(words)}\nEarlier measurements are kept.")
    figures = {"seconds": time.perf_counter() - start, "peak_mb": usage.ru_maxrss / 1024}
    return figures | {"compiled": cached != set(cache.rglob("*"))}, output


def command_line(script: str, flags: Keys, config: Keys) -> list[str]:
    """For train.py or decode.py."""
    flags = flags | {f"config.{name}": value for name, value in config.items()}
    return [sys.executable, str(ROOT / script), *(f"--{k}={value}" for k, value in flags.items())]


@dataclass(frozen=True)
class Bench:
    data: Path  # It holds tanaka/ and kyoto/.
    workdir: Path
    rounds: int
    run: Path | None  # A trained ensemble.
    # Our figures are kept by job, so that they can be dropped. The peer's serve every job.
    job: str

    @property
    def cache(self) -> Path:
        return self.workdir / "ours/cache"

    def records(self, side: str) -> Path:
        return self.workdir / side / "figures" / (self.job if side == "ours" else "")

    def kept(self, side: str, what: object, measure: Callable[[], Figures]) -> Measurement:
        """`what` tells this measurement from every other."""

        def measurement(turn: int) -> Figures:
            digest = hashlib.sha256(json.dumps(what, default=str).encode()).hexdigest()
            path = self.records(side) / f"{digest[:16]}-{turn}.json"
            if not path.exists():
                start, figures = time.perf_counter(), measure()
                took = time.perf_counter() - start
                print(f"{self.job}: {side} took {took:.0f} s: {figures}", file=sys.stderr)
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = path.with_suffix(".draft")
                draft.write_text(json.dumps({"what": what, "figures": figures}, default=str))
                draft.rename(path)
            return dict(json.loads(path.read_bytes())["figures"])

        return measurement

    def call(self, script: str, keys: Keys) -> Figures:
        """The figures that the script prints take the place of those of its whole process."""
        python = sys.executable if script == "ours" else ROOT / ".venv-peer/bin/python"
        command = [python, ROOT / f"benchmarks/{script}.py", json.dumps(keys, default=str)]
        figures, output = execute(command, self.cache)
        return figures | dict(json.loads(output.splitlines()[-1]))

    def script(self, name: str, keys: Keys) -> Measurement:
        side = "ours" if name == "ours" else "peer"
        return self.kept(side, [name, keys], lambda: self.call(name, keys))

    def decoding(self, flags: Keys, config: Keys) -> Measurement:
        """decode.py from start to exit. It runs again if it had anything to compile."""
        command = command_line("decode.py", flags, config)

        def measure() -> Figures:
            figures, _ = execute(command, self.cache)
            return execute(command, self.cache)[0] if figures["compiled"] else figures

        return self.kept("ours", command[2:], measure)

    def fastest(self, script: str, keys: Keys, trials: list[Keys]) -> Keys:
        """The keys with the best of the trials. Each trial counts as its first round."""
        settings = [keys | trial for trial in trials]
        return min(settings, key=lambda each: self.script(script, each)(0)["seconds"])

    def in_turns(self, *measurements: Measurement) -> list[Figures]:
        """The figures of each, as medians of the rounds."""
        rounds = [[measure(turn) for measure in measurements] for turn in range(self.rounds)]
        return [
            {name: statistics.median_low(each[name] for each in turns) for name in turns[0]}
            for turns in zip(*rounds, strict=True)
        ]
