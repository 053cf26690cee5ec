"""The types of settings, and how a value from a flag or a config file becomes one."""

import dataclasses
import math
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from flax_topicmt.errors import InputError, unknown

Section = TypeVar("Section")

# A plain int or float is any finite number from 0 up. These carry a narrower range, [low, high).
Count = Annotated[int, 1, math.inf]
Share = Annotated[float, 0, 1]

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def flatten(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Nested dataclasses or mappings as {"a.b": value}."""
    fields = vars(settings) if dataclasses.is_dataclass(settings) else settings
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        nested = dataclasses.is_dataclass(value) or hasattr(value, "items")
        flat |= flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def override(settings: Section, overrides: Mapping[str, Any], prefix: str = "") -> Section:
    """A copy with {"a.b": value} applied. `prefix` is the path of `settings`, such as "data."."""
    prefix = prefix and prefix.rstrip(".") + "."
    known = flatten(settings, prefix)
    for path, value in overrides.items():
        if path not in known:
            raise unknown("config field", path, known)
        settings = _replace(settings, path.removeprefix(prefix).split("."), value, path)
    return settings


def _replace(section: Any, names: list[str], value: Any, path: str) -> Any:
    name, *rest = names
    if rest:
        value = _replace(getattr(section, name), rest, value, path)
    else:
        kind = typing.get_type_hints(type(section), include_extras=True)[name]
        value = _convert(kind, value, path)
    return dataclasses.replace(section, **{name: value})


def _convert(kind: Any, value: Any, path: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if value is None:
        raise InputError(f"{path} cannot be None. Leave it at its default, or give it a value.")
    if origin is tuple:
        if not isinstance(value, list | tuple):
            value = [item.strip() for item in str(value).split(",")] if value != "" else []
        return tuple(_convert(arguments[0], item, path) for item in value)
    if origin is Literal:
        if value not in arguments:
            raise InputError(f"{path} takes one of {', '.join(arguments)}, not {value!r}.")
        return value
    if kind is str:
        return str(value)
    if kind is bool:
        if str(value).lower() not in _TRUTH:
            raise InputError(f"{path} takes true or false, not {value!r}.")
        return _TRUTH[str(value).lower()]

    kind, low, high = arguments if origin is Annotated else (kind, 0, math.inf)
    try:
        number = kind(str(value))
    except ValueError:
        number = math.nan
    if not low <= number < high:
        wanted = "a whole number" if kind is int else "a number"
        limit = f" and below {high}" if high < math.inf else ""
        raise InputError(f"{path} takes {wanted} of at least {low}{limit}, not {value!r}.")
    return number
