import logging

import pytest

from flax_topicmt import devices
from flax_topicmt.config import DeviceConfig
from flax_topicmt.errors import InputError


@pytest.mark.parametrize("has_card", [True, False])
def test_an_unused_nvidia_card_is_pointed_out(has_card, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(devices, "NVIDIA_DRIVER", tmp_path if has_card else tmp_path / "none")
    monkeypatch.setattr(logging.getLogger("flax_topicmt"), "propagate", True)
    hardware = devices.Hardware(DeviceConfig())
    with caplog.at_level(logging.INFO, "flax_topicmt"):
        hardware.announce()
    assert hardware.devices[0].device_kind in caplog.text
    assert ("cuda extra" in caplog.text) == (has_card and hardware.on_cpu)


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match=r"device\.ids"):
        devices.Hardware(DeviceConfig(ids=(99,)))
