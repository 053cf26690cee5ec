"""One device, four devices and two processes agree, and take up each other's checkpoints."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from flax_topicmt.config import DeviceConfig
from flax_topicmt.run import Run
from flax_topicmt.training.sharding import lay_out

# A batch of 9 divides among neither two devices nor four.
TRAINING = {"device.precision": "float32", "train.batch": 9, "train.schedule": "constant"}
ARMT = [
    "--config.device.precision=float32",
    "--config.adapt.sets=tf:4,tfidf:4",
    "--config.adapt.steps=3",
]
ONE_DEVICE = "--config.device.ids=0"

# Runs commands, and prints their statuses and the meshes of their steps.
COMMANDS = """
import json, signal, sys, jax
devices, interrupted, commands = json.loads(sys.argv[1])
jax.config.update("jax_num_cpu_devices", devices)
jax.config.update("jax_disable_most_optimizations", True)
from flax_topicmt import cli
from flax_topicmt.training import loop, sizing
sizing.expected_seconds = lambda *_: 0
if devices == 4:
    loop.Trainer._dev_bleu = lambda *_: 0
step, meshes = loop.sharded_step, []
def spy(mesh, *arguments):
    meshes.append(mesh.devices.shape)
    if interrupted and len(meshes) == 1:
        signal.raise_signal(signal.SIGINT)
    return step(mesh, *arguments)
loop.sharded_step = spy
print(json.dumps({"statuses": list(map(cli.main, commands)), "meshes": meshes}))
"""


def launch(*plans):
    """One process for each plan. Gives what each printed, and its log."""
    environment = {name: text for name, text in os.environ.items() if "_proxy" not in name.lower()}
    if jax.__version_info__ < (0, 11):  # Its older code generator takes half the time.
        environment["XLA_FLAGS"] = "--xla_cpu_use_fusion_emitters=false"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment}
    with ExitStack() as stack:
        processes = []
        for plan in plans:
            command = [sys.executable, "-c", COMMANDS, json.dumps(plan)]
            processes.append(stack.enter_context(subprocess.Popen(command, text=True, **options)))
            stack.callback(processes[-1].kill)
        outputs = [process.communicate(timeout=900) for process in processes]
    assert not any(process.returncode for process in processes), outputs
    return [
        SimpleNamespace(log=log, **json.loads(printed.splitlines()[-1])) for printed, log in outputs
    ]


def flags(settings):
    return [f"--config.{name}={value}" for name, value in settings.items()]


def assert_same_details(*paths):
    found, wanted = (list(map(json.loads, path.read_text().splitlines())) for path in paths)
    assert sum(len(line["candidates"]) for line in wanted) > len(wanted)
    for line, other in zip(found, wanted, strict=True):
        assert line["translation"] == other["translation"]
        for one, twin in zip(line["candidates"], other["candidates"], strict=True):
            assert one["text"] == twin["text"]
            assert one["scores"] == pytest.approx(twin["scores"], abs=1e-3)


def test_two_processes_four_devices_and_one_device_agree(tiny, tmp_path):
    run, unbroken, source = tmp_path / "run", tmp_path / "unbroken", tmp_path / "input.txt"
    source.write_text("a b c\n\nd d a\nc a b\n")

    def train(directions, steps, workdir=run):
        changes = {"ensemble.directions": directions, "train.steps": steps}
        return ["train", f"--workdir={workdir}", *flags(tiny.settings | TRAINING | changes)]

    def armt(name):
        files = [f"--details={tmp_path / name}.jsonl", f"--output={tmp_path / name}.txt"]
        return ["decode", f"--workdir={run}", "--method=armt", f"--input={source}", *files, *ARMT]

    # Each process has two devices. Process 1 is interrupted in its first step.
    with socket.create_server(("127.0.0.1", 0)) as free:
        hosts = {"device.coordinator": f"127.0.0.1:{free.getsockname()[1]}", "device.processes": 2}
    commands = [train("ff,rr", 3), train("ff,rr", 3), [*armt("two"), ONE_DEVICE]]
    leader, follower = launch(
        *(
            [2, index == 1, [[*one, *flags(hosts | {"device.process": index})] for one in commands]]
            for index in range(2)
        )
    )
    assert (leader.statuses, follower.statuses) == ([2, 0, 0], [130, 0, 0])
    assert "error: Process 1 stopped: It was interrupted." in leader.log
    assert leader.meshes == follower.meshes == [[2, 2]] * 3
    assert Run.open(run).config.device == DeviceConfig("float32")

    commands = [armt("four"), [*armt("one"), ONE_DEVICE], train("ff,rr,rf", 3)]
    commands += [[*train("ff,rr,rf", 5, workdir), ONE_DEVICE] for workdir in (run, unbroken)]
    (alone,) = launch([4, False, commands])
    assert (alone.statuses, alone.meshes) == ([0] * 5, [[1, 4]] * 3)

    for name in ("two", "four"):
        assert (tmp_path / f"{name}.txt").read_text() == (tmp_path / "one.txt").read_text()
        assert_same_details(tmp_path / f"{name}.jsonl", tmp_path / "one.jsonl")
    for member in ("ff0", "rr0", "rf0"):
        found, wanted = (Run.open(path).params(member, 5) for path in (run, unbroken))
        jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), found, wanted)


@pytest.mark.parametrize(
    ("devices", "members", "chunk", "shape", "taken"),
    [
        (1, 5, 2, (1, 1), 2),
        (4, 1, 9, (1, 4), 1),
        (4, 3, 9, (2, 2), 2),
        (8, 16, 1, (8, 1), 8),
        (8, 17, 9, (8, 1), 16),
        (3, 2, 9, (1, 3), 2),
    ],
)
def test_a_mesh_has_every_device_and_no_more_members_than_fit(
    devices, members, chunk, shape, taken
):
    mesh, count = lay_out(jax.devices()[:1] * devices, members, chunk)
    assert (mesh.devices.shape, count) == (shape, taken)
