import os
import socket
from pathlib import Path

import pytest
from filelock import FileLock


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora, which are not part of the project."""
    if "TOPICMT_DATA" not in os.environ:
        pytest.skip("TOPICMT_DATA is not set")
    return Path(os.environ["TOPICMT_DATA"]).resolve()


@pytest.fixture(scope="session")
def synthetic_run(tmp_path_factory):
    """Members ff0 and rr0 with tag_transform, trained once for all tests. Copy it to change it.

    While developing, TOPICMT_TEST_RUN can name a finished run of configs/synthetic.py instead.
    """
    from flax_topicmt.config import load_config
    from flax_topicmt.run import Run
    from flax_topicmt.training import train

    if "TOPICMT_TEST_RUN" in os.environ:
        return Run.open(os.environ["TOPICMT_TEST_RUN"])
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with FileLock(shared / "synthetic.lock"):
        return train(load_config("synthetic"), shared / "synthetic")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No test, and so no default, looks up another host."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **keywords):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
