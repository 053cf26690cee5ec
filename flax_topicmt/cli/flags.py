"""`--config.a.b=value`, for every command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from flax_topicmt.errors import InputError, unknown

PREFIX = "--config."


def parse(
    parser: argparse.ArgumentParser, argv: Sequence[str]
) -> tuple[argparse.Namespace, dict[str, str]]:
    """The parser's own flags, and the overrides as {"a.b": "value"} for `config.override`."""
    overrides, rest = {}, []
    arguments = iter(argv)
    for argument in arguments:
        if not argument.startswith(PREFIX):
            rest += [argument, *arguments] if argument == "--" else [argument]
            continue
        path, equals, value = argument.removeprefix(PREFIX).partition("=")
        if not equals and (value := next(arguments, "--")).startswith("--"):
            raise InputError(f"{argument} needs a value: {argument}=VALUE.")
        overrides[path] = value
    flags, extra = parser.parse_known_args(rest)
    if extra:
        # Positionals may lie on both sides of a flag. Only a parser with no subcommands takes that.
        parser, rest = _innermost(parser, rest)
        mixed, extra = parser.parse_known_intermixed_args(rest)
        vars(flags).update(vars(mixed))
    if extra:
        known = [word.strip("[]") for word in parser.format_usage().split() if "--" in word]
        raise unknown("argument", extra[0], known)
    return argparse.Namespace(**{k: _at_home(v) for k, v in vars(flags).items()}), overrides


def _at_home(value: object) -> object:
    """A shell leaves the ~ of --flag=~/name as it is."""
    if isinstance(value, list):
        return list(map(_at_home, value))
    return value.expanduser() if isinstance(value, Path) and value.parts[:1] == ("~",) else value


def _innermost(
    parser: argparse.ArgumentParser, argv: list[str]
) -> tuple[argparse.ArgumentParser, list[str]]:
    """The parser of the subcommand that `argv` names, and the arguments after that name."""
    for action in parser._actions:
        if action.nargs == argparse.PARSER and isinstance(action.choices, dict):
            place = next(place for place, word in enumerate(argv) if word in action.choices)
            return _innermost(action.choices[argv[place]], argv[place + 1 :])
    return parser, argv
