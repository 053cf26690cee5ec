"""Every setting and its default, as frozen dataclasses."""

from flax_topicmt.config.data import DataConfig
from flax_topicmt.config.device import DeviceConfig
from flax_topicmt.config.files import default_config, load_config
from flax_topicmt.config.recipe import AdaptConfig, Recipe, SearchConfig
from flax_topicmt.config.run import (
    Config,
    CoverageConfig,
    EnsembleConfig,
    ModelConfig,
    TextConfig,
    TopicConfig,
    TrainConfig,
)
from flax_topicmt.config.values import flatten, override

__all__ = [
    "AdaptConfig",
    "Config",
    "CoverageConfig",
    "DataConfig",
    "DeviceConfig",
    "EnsembleConfig",
    "ModelConfig",
    "Recipe",
    "SearchConfig",
    "TextConfig",
    "TopicConfig",
    "TrainConfig",
    "default_config",
    "flatten",
    "load_config",
    "override",
]
