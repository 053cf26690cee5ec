"""One tiny model and one shape of corpus, so that training compiles once."""

import importlib
import itertools
import json
import logging
import shutil
import signal
import threading
import time
from pathlib import Path

import jax
import numpy as np
import pytest

from flax_topicmt.config import Config, override
from flax_topicmt.training import loop, train

TINY = {
    "data.source": "de",
    "data.target": "en",
    "text.tokenizer": "tokens",
    "model.embedding": 8,
    "model.hidden": 16,
    "topic.method": "none",
    "ensemble.directions": "ff",
    "train.steps": 6,
    "train.check_every": 3,
    "train.batch": 16,
}


class Tiny:
    """64 pairs of three words, in 8 documents with 2 labels, and configs that train on them."""

    def __init__(self, folder):
        self.folder = folder
        self.records = [
            {
                "source": " ".join(words),
                "target": " ".join(words).upper(),
                "document": f"d{number // 8}",
                "labels": "xy"[number // 32],
            }
            for number, words in enumerate(itertools.product("abcd", repeat=3))
        ]
        self.settings = TINY | {"data.train": self.write("train", self.records)}

    def write(self, name, records):
        path = self.folder / f"{name}.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    def config(self, changes=()):
        return override(Config(), self.settings | dict(changes))


@pytest.fixture
def tiny(tmp_path):
    return Tiny(tmp_path)


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return train(Tiny(folder).config(), folder / "run")


@pytest.fixture
def finished(unbroken, tmp_path):
    """The folder of a finished run, moved away from where it was trained."""
    return Path(shutil.copytree(unbroken.path, tmp_path / "finished"))


@pytest.fixture
def prepare(monkeypatch):
    """`train`, up to the point where it would compile."""
    module = importlib.import_module("flax_topicmt.training.train")
    monkeypatch.setattr(module, "_fit", lambda run, hardware, is_base=False: None)
    return train


@pytest.fixture
def said(caplog, monkeypatch):
    """The package's log, whatever a command has done to its handlers."""
    log = logging.getLogger("flax_topicmt")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)
    caplog.set_level(logging.INFO, log.name)
    return caplog


@pytest.fixture
def snapshot():
    def of(folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}

    return of


@pytest.fixture
def same_params():
    def compare(run, other, step="latest"):
        pair = (one.params("ff0", step) for one in (run, other))
        return jax.tree.all(jax.tree.map(np.array_equal, *pair))

    return compare


class Steps(list):
    """The numbers of the steps taken. `after[n]` sees the n-th result, and may give another."""

    def __init__(self):
        self.after = {}

    @staticmethod
    def sending(number):
        def send(result):
            signal.pthread_kill(threading.main_thread().ident, number)
            while signal.getsignal(signal.SIGINT) is not signal.SIG_DFL:
                time.sleep(0.001)

        return send


@pytest.fixture
def steps(monkeypatch):
    taken, step = Steps(), loop.train_step

    def spy(*arguments):
        result = step(*arguments)
        taken.append(arguments[-2])
        return taken.after.pop(len(taken), lambda result: None)(result) or result

    monkeypatch.setattr(loop, "train_step", spy)
    return taken
