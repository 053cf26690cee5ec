"""Config files: Python modules whose `get_config()` returns an ml_collections ConfigDict."""

import dataclasses
import re
import runpy
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from flax_topicmt.config.run import Config
from flax_topicmt.config.values import flatten, override
from flax_topicmt.errors import InputError, unknown

if TYPE_CHECKING:
    from ml_collections import ConfigDict


def default_config(shipped: str = "") -> "ConfigDict":
    """Every setting at its default, or as a shipped config has it. A misspelt field is an error."""
    from ml_collections import ConfigDict

    config = load_config(shipped_configs()[shipped]) if shipped else Config()
    # `override` checks the types, and also takes a list for a tuple and a Path for a string.
    return ConfigDict(dataclasses.asdict(config), type_safe=False).lock()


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
        get_config = runpy.run_path(str(path)).get("get_config")
        config = get_config and get_config()
    except Exception as error:  # The file is the user's code.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise InputError(f"{path}{''.join(lines[-1:])}: {_cause(error)}") from error
    if not isinstance(config, Config) and not hasattr(config, "items"):
        raise InputError(f"{path} needs a get_config() that returns a config, as custom.py does.")
    return override(Config(), flatten(config))


def _cause(error: Exception) -> str:
    if misspelt := re.search(r'Key "(\w+)" does not exist', str(error)):
        fields = {name for path in flatten(Config()) for name in path.split(".")}
        return str(unknown("config field", misspelt[1], fields))
    return " ".join(f"{type(error).__name__}: {error}".split())
