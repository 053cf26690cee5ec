"""Several processes that run one command, through jax.distributed."""

import json
import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

import jax

from flax_topicmt.config import DeviceConfig
from flax_topicmt.errors import InputError

log = logging.getLogger(__name__)

# Python sees a signal only between waits.
_WAIT_MILLISECONDS = 1000


class Hosts:
    """This process among the others. All call the same methods in the same order.

    Messages go through the coordinator's store, where a wait may be of any length, as a collective
    operation's may not. They are JSON, since anyone who reaches the coordinator can write there.
    """

    def __init__(self, index: int = 0, count: int = 1, store: Any = None) -> None:
        self.index, self.count, self.leads = index, count, index == 0
        self._store, self._round = store, 0
        # The last failure that all know of.
        self._known: BaseException | None = None

    def gather(self, subject: str, value: Any = None) -> list[Any]:
        """Every process's value. It fails if one has failed, or has come with another subject."""
        if self.count == 1:
            return [value]
        self._send(subject, value)
        values = []
        for index in range(self.count):
            theirs, value = self._receive(index)
            if theirs != subject:
                self._known = InputError(
                    f"Process {index} stopped: {value}"
                    if theirs is None
                    else f"Process {index} has {theirs}, but process {self.index} has {subject}. "
                    "Give every process the same settings and input, and one shared --workdir."
                )
                raise self._known
            values.append(value)
        self._store.key_value_delete(f"topicmt/{self._round - 1}/{self.index}")
        return values

    @contextmanager
    def jointly(self, work: str) -> Iterator[None]:
        """The block ends when it has ended everywhere. If it fails here, the others are told."""
        try:
            yield
            self.gather(f"the end of {work}")
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            if self.count > 1 and error is not self._known:
                self._known = error
                self._send(None, _cause(error))
            raise

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """The others start the block when process 0 has finished it."""
        if not self.leads:
            self.gather("its turn")
        yield
        if self.leads:
            self.gather("its turn")

    def _send(self, subject: str | None, value: Any) -> None:
        self._round += 1
        key = f"topicmt/{self._round}/{self.index}"
        self._store.key_value_set(key, json.dumps([subject, value]))

    def _receive(self, index: int) -> Any:
        key = f"topicmt/{self._round}/{index}"
        while True:
            try:
                return json.loads(self._store.blocking_key_value_get(key, _WAIT_MILLISECONDS))
            except jax.errors.JaxRuntimeError as error:
                if "DEADLINE_EXCEEDED" not in str(error):
                    raise InputError(
                        "The connection to process 0 is lost. Start every process again."
                    ) from error


def _cause(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return "It was interrupted."
    return str(error) if isinstance(error, InputError | OSError) else repr(error)


def join(config: DeviceConfig) -> Hosts:
    """Meets the other processes, if there are any. That has to precede any use of a device."""
    if config.process >= config.processes:
        raise InputError(
            f"device.process counts from 0, and must be below device.processes={config.processes}."
        )
    if bool(config.coordinator) != (config.processes > 1):
        raise InputError(
            "Several hosts need both device.coordinator=HOST:PORT and device.processes=2 or more."
        )
    if not config.coordinator:
        return Hosts()
    return _connect(config.coordinator, config.processes, config.process, config.timeout)


@cache
def _connect(coordinator: str, count: int, index: int, timeout: int) -> Hosts:
    # JAX has no public way to the store, or to the address that collectives on a CPU listen on.
    from jax._src import distributed, xla_bridge
    from jaxlib import _jax

    host, port = _host_and_port(coordinator)
    if xla_bridge.backends_are_initialized() or jax.distributed.is_initialized():
        raise InputError(
            "JAX has already started without these device.coordinator settings. "
            "Give them to the program's first call of train or Translator.load."
        )
    log.info("Process %d of %d: waiting up to %d s for the others.", index, count, timeout)
    address = _reach(host, port, timeout) if index else _try_listening(host, port)
    update: Callable[[str, object], None] = jax.config.update
    update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    jax.distributed.initialize(
        coordinator,
        count,
        index,
        # The defaults ask cloud metadata servers, and listen on every address.
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
        initialization_timeout=timeout,
        heartbeat_timeout_seconds=timeout,
        shutdown_timeout_seconds=timeout,
    )
    store: Any = distributed.global_state.client
    gloo = _jax.make_gloo_tcp_collectives(store, hostname=address)
    xla_bridge.register_backend_factory("cpu", partial(xla_bridge.make_cpu_client, gloo))
    hosts = Hosts(index, count, store)
    hosts.gather(f"device.processes={count}")
    return hosts


def _host_and_port(coordinator: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{coordinator}")
        if parts.netloc == coordinator and parts.hostname and parts.port:
            return parts.hostname, parts.port
    raise InputError(f"device.coordinator takes process 0's HOST:PORT, not {coordinator!r}.")


# These two give this host's address. They also spare the user the abort that is JAX's only answer.
def _try_listening(host: str, port: int) -> str:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as server:
            return str(server.getsockname()[0])
    except OSError as error:
        raise InputError(
            f"Process 0 cannot listen: {error.strerror}. "
            "Set device.coordinator to an address of this host and a free port."
        ) from error


def _reach(host: str, port: int, timeout: int) -> str:
    deadline = time.monotonic() + timeout
    while True:
        try:
            with socket.create_connection((host, port), timeout) as connection:
                return str(connection.getsockname()[0])
        except OSError as error:
            if time.monotonic() > deadline:
                raise InputError(
                    f"Process 0 did not answer at {host}, port {port}, in {timeout} s ({error}). "
                    "Start it, check device.coordinator, or raise device.timeout."
                ) from error
            time.sleep(0.2)
