import pickle
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from flax_topicmt.config import Config, override
from flax_topicmt.errors import InputError
from flax_topicmt.run import Run
from flax_topicmt.training import loop, signals, train
from flax_topicmt.training.monitors import Speedometer


def test_ctrl_c_and_sigterm_save_and_lose_no_step(tiny, unbroken, steps, same_params, said):
    steps.after = {2: steps.sending(signal.SIGINT), 4: steps.sending(signal.SIGTERM)}
    with pytest.raises(KeyboardInterrupt):
        train(tiny.config(), tiny.folder / "run")
    with pytest.raises(SystemExit, match="143"):
        train(tiny.config(), tiny.folder / "run")
    run = train(tiny.config(), tiny.folder / "run")
    assert steps == list(range(6))
    assert same_params(run, unbroken)
    assert said.text.count("Saved. The same command resumes.") == 2


def test_a_step_gives_a_state_of_the_type_that_it_was_compiled_for(tiny, finished, steps):
    def check(result):
        assert not any(leaf.weak_type for leaf in jax.tree.leaves(result[0]))

    steps.after[1] = check
    train(tiny.config({"train.steps": 7}), finished)
    assert steps == [6]


def test_a_second_ctrl_c_quits_at_once():
    script = """
import runpy, signal, sys, threading
with runpy.run_path(sys.argv[1])["stopping_on_signals"](threading.Event()):
    for attempt in range(2):
        signal.raise_signal(signal.SIGINT)
        print("alive", flush=True)
"""
    done = subprocess.run([sys.executable, "-c", script, signals.__file__], capture_output=True)
    assert (done.returncode, done.stdout) == (-signal.SIGINT, b"alive\n")


KILLED_WHILE_SAVING = """
import signal, sys, jax
jax.config.update("jax_num_cpu_devices", 2)
from flax_topicmt.run import Run, files
from flax_topicmt.training import loop, train
loop.Trainer._dev_bleu = lambda *_: 0
files.sync = lambda path: signal.raise_signal(signal.SIGKILL)
train(Run.open(sys.argv[1]).config, sys.argv[1])
"""


def test_a_run_killed_while_saving_on_two_devices_ends_as_an_unbroken_one(
    tiny, finished, unbroken, same_params
):
    """benchmarks/kills.py kills at random moments."""
    member = finished / "members/ff0"
    shutil.rmtree(member / "6")
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, finished])
    assert killed.returncode == -signal.SIGKILL
    assert sorted(path.name for path in member.iterdir()) == ["3", "6.partial"]
    assert same_params(train(tiny.config(), finished), unbroken)
    assert sorted(path.name for path in member.iterdir()) == ["3", "6"]


def test_a_damaged_last_checkpoint_is_trained_again(
    tiny, finished, unbroken, steps, same_params, said
):
    (finished / "members/ff0/6/params/manifest.ocdbt").write_text("")
    assert same_params(train(tiny.config(), finished), unbroken)
    assert steps == [3, 4, 5]
    assert said.text.count("is damaged") == 1


def test_a_nan_loss_leaves_the_last_checkpoint(tiny, finished, unbroken, steps, same_params):
    steps.after[1] = lambda result: (jax.tree.map(lambda x: np.array(x), result[0]), [np.nan])
    with pytest.raises(InputError, match=r"ff0 turned NaN by step 7.*step 6 is unharmed.*rate"):
        train(tiny.config({"train.steps": 9}), finished)
    assert same_params(Run.open(finished), unbroken)


def test_raising_steps_seeds_and_directions_trains_only_what_is_new(
    tiny, finished, steps, snapshot, monkeypatch
):
    monkeypatch.setattr(loop.Trainer, "_dev_bleu", lambda *_: 0)
    changes = {"train.check_every": 7, "ensemble.seeds": 2}
    train(tiny.config(changes | {"train.steps": 7}), finished)
    assert sorted(steps) == [0, 1, 2, 3, 4, 5, 6, 6]

    steps.clear()
    config = tiny.config({"train.check_every": 7, "train.steps": 0, "ensemble.directions": "rr"})
    assert list(map(str, train(config, finished).trained_members())) == ["ff0", "ff1", "rr0"]
    before = snapshot(finished)
    train(config, finished)
    assert steps == list(range(7))
    assert snapshot(finished) == before


def test_patience_outlasts_an_interruption_but_not_the_plateau(tiny, steps, said, monkeypatch):
    scores = iter([1, 0, 0, 20, 10, 10, 10])
    monkeypatch.setattr(loop.Trainer, "_dev_bleu", lambda *_: next(scores))
    changes = {"train.steps": 7, "train.check_every": 1}
    config, workdir = tiny.config(changes | {"train.patience": 2}), tiny.folder / "run"
    steps.after[5] = steps.sending(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train(config, workdir)
    train(config, workdir)
    assert len(steps) == 6
    assert "stopped early at step 6" in said.text
    assert "--config.train.patience=0" in said.text
    run = train(tiny.config(changes | {"train.patience": 0}), workdir)
    assert (len(steps), run.checkpoints("ff0").progress().best_step) == (7, 4)


def test_init_from_takes_its_parents_settings_and_weights_and_then_does_without_it(
    tiny, finished, unbroken, steps, same_params
):
    changes = {"data.train": tiny.write("new", tiny.records[::-1]), "train.init_from": finished}
    config = override(Config(), changes | {"train.steps": 2, "ensemble.seeds": 2})
    workdir = tiny.folder / "child"
    for change, message in (
        (("model.hidden", 32), "hidden=16"),
        (("ensemble.directions", "rr"), "rr"),
    ):
        with pytest.raises(InputError, match=message):
            train(override(config, dict([change])), workdir)

    steps.after[1] = steps.sending(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train(config, workdir)
    start = Run.open(workdir).params("ff0", 0)
    jax.tree.map(np.testing.assert_array_equal, start, unbroken.params())
    shutil.rmtree(finished)
    child = train(config, workdir)
    assert sorted(steps) == [0, 0, 1, 1]
    assert (child.config.model, child.config.text) == (unbroken.config.model, unbroken.config.text)
    assert not same_params(child, unbroken)
    with pytest.raises(InputError, match="needs the run that was at"):
        train(override(config, {"ensemble.seeds": 3}), workdir)
    assert Run.open(workdir) == child


def test_loading_a_moved_run_writes_nothing(finished, unbroken, snapshot, same_params):
    before = snapshot(finished), sorted(finished.rglob("*"))
    assert same_params(Run.open(finished), unbroken, "best")
    assert (snapshot(finished), sorted(finished.rglob("*"))) == before


def test_loading_runs_no_code_from_the_run(finished, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for name in ("topics/idf.npy", "members/ff0/6/progress/metadata"):
        (finished / name).write_bytes(pickle.dumps(Payload()))
    run = Run.open(finished)
    assert run.checkpoints("ff0").progress().step == 3
    with pytest.raises(ValueError, match="pickle"):
        run.params()
    assert not (tmp_path / "ran").exists()


def test_one_event_file_holds_every_check(unbroken):
    from tensorboardX.proto.event_pb2 import Event

    (path,) = (unbroken.path / "tensorboard/ff0").iterdir()
    records, scores = path.read_bytes(), {}
    while records:
        (length,) = struct.unpack_from("<Q", records)
        event, records = Event.FromString(records[12 : 12 + length]), records[16 + length :]
        for value in event.summary.value:
            scores[value.tag, event.step] = value.simple_value
    losses = [check["loss"] for check in unbroken.histories()["ff0"]]
    assert [scores["train/loss", 3], scores["train/loss", 6]] == pytest.approx(losses)


def test_speed_and_time_left_leave_compilation_out():
    meter = Speedometer()
    for shape in ("short", "long"):
        for seconds in (60, 0.5, 0.5):
            meter.add(shape, seconds, steps=1, tokens=1000)
    assert meter.describe(steps_left=120) == "2,000 tokens/s, 01:00 left"
