"""Config files: Python modules whose `get_config()` returns an ml_collections ConfigDict."""

import dataclasses
import runpy
from pathlib import Path
from typing import TYPE_CHECKING

from flax_topicmt.config.run import Config
from flax_topicmt.config.values import flatten, override
from flax_topicmt.errors import InputError, unknown

if TYPE_CHECKING:
    from ml_collections import ConfigDict


def default_config() -> "ConfigDict":
    """Every setting of a run at its default, locked so that a misspelt field is an error."""
    from ml_collections import ConfigDict

    return ConfigDict(dataclasses.asdict(Config())).lock()


def shipped_configs() -> dict[str, Path]:
    """configs/ lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def load_config(name: str | Path) -> Config:
    """The config in a file, or the shipped one of that name."""
    path = Path(name) if Path(name).is_file() else shipped_configs().get(str(name))
    if path is None:
        raise unknown("config file or name", str(name), shipped_configs())
    try:
        config = runpy.run_path(str(path))["get_config"]()
    except (AttributeError, KeyError, SyntaxError, TypeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} must give a config from get_config(): {cause}") from error
    return override(Config(), flatten(config))
