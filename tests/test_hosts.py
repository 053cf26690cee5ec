"""Threads stand in for processes here. training/test_layouts.py has real ones."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import pytest

from flax_topicmt import hosts
from flax_topicmt.cli import decode
from flax_topicmt.config import DeviceConfig
from flax_topicmt.errors import InputError


class Store:
    def __init__(self):
        self.values, self._changed = {}, threading.Condition()

    def key_value_set(self, key, value):
        with self._changed:
            assert key not in self.values
            self.values[key] = value
            self._changed.notify_all()

    def blocking_key_value_get(self, key, milliseconds):
        with self._changed:
            assert self._changed.wait_for(lambda: key in self.values, 60)
            return self.values[key]

    def key_value_delete(self, key):
        self.values.pop(key, None)


def on_three(work, store=None):
    """What each process returns or raises."""
    store = store or Store()
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(work, hosts.Hosts(index, 3, store)) for index in range(3)]
    return [future.exception() or future.result() for future in futures]


def test_all_get_all_values_and_the_store_does_not_grow():
    store = Store()
    results = on_three(lambda me: [me.gather("a sum", n + me.index) for n in range(50)], store)
    assert results == [[[n, n + 1, n + 2] for n in range(50)]] * 3
    assert len(store.values) == 3


@pytest.mark.parametrize("failing", [0, 2])
def test_a_failure_reaches_the_others_and_all_can_go_on(failing):
    def work(me):
        with pytest.raises((InputError, OSError)) as caught, me.jointly("all"), me.jointly("part"):
            if me.index == failing:
                raise OSError("The disk is full.")
        return str(caught.value), me.gather("another try", me.index)

    wanted = [(f"Process {failing} stopped: The disk is full.", [0, 1, 2])] * 3
    wanted[failing] = "The disk is full.", [0, 1, 2]
    assert on_three(work) == wanted


def test_processes_that_differ_are_all_refused():
    for error in on_three(lambda me: me.gather("input b" if me.index == 1 else "input a")):
        assert isinstance(error, InputError)
        assert "input a" in str(error) and "input b" in str(error)


def test_the_others_wait_for_the_leader():
    order = []

    def work(me):
        with me.leader_first():
            threading.Event().wait(0.05 * me.leads)
            order.append(me.index)

    on_three(work)
    assert (order[0], sorted(order)) == (0, [0, 1, 2])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"processes": 2}, "need both"),
        ({"coordinator": "127.0.0.1:7000"}, "need both"),
        ({"coordinator": "127.0.0.1:7000", "processes": 2, "process": 2}, "counts from 0"),
        ({"coordinator": "127.0.0.1", "processes": 2}, "HOST:PORT"),
        ({"coordinator": ":7000", "processes": 2}, "HOST:PORT"),
        ({"coordinator": "127.0.0.1:70000", "processes": 2}, "HOST:PORT"),
        ({"coordinator": "127.0.0.1:7000", "processes": 2}, "already started"),
    ],
)
def test_bad_settings_are_refused_before_any_connection(settings, message):
    jax.devices()
    with pytest.raises(InputError, match=message):
        hosts.join(DeviceConfig(**settings))


@pytest.mark.parametrize(("process", "message"), [(0, "cannot listen"), (1, "did not answer")])
def test_a_coordinator_that_cannot_be_had_is_named(process, message, monkeypatch):
    monkeypatch.setattr("jax._src.xla_bridge.backends_are_initialized", lambda: False)
    with socket.socket() as taken, pytest.raises(InputError, match=message):
        taken.bind(("127.0.0.1", 0))
        coordinator = f"127.0.0.1:{taken.getsockname()[1]}"
        hosts.join(DeviceConfig(coordinator=coordinator, processes=2, process=process, timeout=0))


def test_several_processes_refuse_standard_input():
    with pytest.raises(InputError, match="Give --input"):
        decode.main(["--workdir=run", "--config.device.processes=2"])
