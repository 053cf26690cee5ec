"""Members come out the same one at a time, under vmap, and on several devices."""

import json
import subprocess
import sys

import jax
import numpy as np

from flax_topicmt.run import Run
from flax_topicmt.training import train
from flax_topicmt.translator import Translator

ENSEMBLE = {"ensemble.directions": "ff,rr"}

ON_TWO_DEVICES = """
import json, sys, jax
jax.config.update("jax_num_cpu_devices", 2)
from flax_topicmt import Translator, train
from flax_topicmt.config import Config, override
train(override(Config(), json.loads(sys.argv[2])), sys.argv[1])
translator = Translator.load(sys.argv[1], "base", config={"device.ids": 1, "search.n_best": 1})
print(translator.hardware.devices[0].id, translator.translate("a b c")[0].text)
"""


def assert_close(run, other):
    for member in ("ff0", "rr0"):
        both = (jax.tree.leaves(one.params(member, "latest")) for one in (run, other))
        for found, wanted in zip(*both, strict=True):
            np.testing.assert_allclose(found, wanted, atol=2e-3)


def test_a_chunk_equals_a_loop_even_if_one_member_has_to_catch_up(tiny, tmp_path, steps):
    constant = {"train.schedule": "constant"}
    wanted = train(tiny.config(ENSEMBLE | constant), tmp_path / "constant")
    train(tiny.config(constant | {"train.steps": 3}), tmp_path / "run")
    steps.clear()
    run = train(tiny.config(ENSEMBLE | constant | {"device.chunk": 2}), tmp_path / "run")
    assert steps == [0, 1, 2, 3, 4, 5]
    assert_close(run, wanted)


def test_two_devices_equal_one(tiny, tmp_path):
    settings = json.dumps(tiny.settings | ENSEMBLE, default=str)
    command = [sys.executable, "-c", ON_TWO_DEVICES, tmp_path / "run", settings]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    one_by_one = train(tiny.config(ENSEMBLE), tmp_path / "loop")
    assert_close(Run.open(tmp_path / "run"), one_by_one)
    translator = Translator.load(one_by_one.path, "base", config={"search.n_best": 1})
    assert printed == f"1 {translator.translate('a b c')[0].text}\n"
