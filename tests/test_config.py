import argparse
from pathlib import Path

import pytest

from flax_topicmt.cli import flags
from flax_topicmt.config import Config, default_config, flatten, load_config, override
from flax_topicmt.config.files import shipped_configs
from flax_topicmt.errors import InputError

HEAD = (
    "from flax_topicmt.config import default_config\ndef get_config():\n    c = default_config()\n"
)


@pytest.mark.parametrize("name", shipped_configs())
def test_a_shipped_config_survives_the_trip_through_flags(name):
    config = load_config(name)
    spelt = {
        path: ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        for path, value in flatten(config).items()
    }
    assert override(Config(), spelt) == config


@pytest.mark.parametrize("name", ["aspec", "iwslt16", "kyoto_paper"])
def test_takadas_configs_have_the_papers_settings(name):
    paper = {"text.tokenizer": "words", "text.lowercase": True, "text.vocabulary": 30_000}
    paper |= {"model.embedding": 500, "model.hidden": 1000, "train.batch": 256}
    paper |= {"train.optimizer": "adam", "train.rate": 0.001, "train.schedule": "constant"}
    paper |= {"train.softmax": "full", "train.label_smoothing": 0}
    assert paper.items() <= flatten(load_config(name)).items()


def test_armt_trains_sixteen_members_to_the_end():
    config = load_config("armt")
    assert (len(set(config.ensemble.directions)), config.ensemble.seeds) == (4, 4)
    assert (config.train.steps, config.train.patience) == (100_000, 0)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("train.stpes", "5", "Nearest: train.steps"),
        ("train.steps", "-1", "whole number of at least 0"),
        ("train.steps", "1.5", "whole number"),
        ("train.rate", "nan", "a number"),
        ("train.dropout", "1", "below 1"),
        ("text.lowercase", "maybe", "true or false"),
        ("ensemble.directions", "ff,fx", "one of ff, rf, rr, fr"),
        ("data.dev", None, "cannot be None"),
    ],
)
def test_a_bad_setting_is_named(path, value, message):
    with pytest.raises(InputError, match=message):
        override(Config(), {path: value})


def test_a_config_dict_takes_paths_and_lists():
    config = default_config()
    config.data.train, config.ensemble.directions = Path("a/b"), ["rf"]
    config = override(Config(), flatten(config))
    assert (config.data.train, config.ensemble.directions) == ("a/b", ("rf",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "    c.train.stpes = 5", "line 4: Unknown config field 'stpes'. Nearest: steps"),
        (HEAD + "    c.train.update(rat=1)", "line 4: Unknown config field 'rat'. Nearest: rate"),
        (HEAD + "    c.trian.steps = 5", "line 4: .*trian"),
        (HEAD + "    c.train.steps = many", "line 4: NameError"),
        (HEAD + "    c.train.steps = 'many'\n    return c", "train.steps takes a whole number"),
        (HEAD, "needs a get_config"),
        ("steps = 5", "needs a get_config"),
        ("steps: [", "SyntaxError"),
    ],
)
def test_a_fault_in_a_config_file_gets_one_line(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(InputError, match=message) as refusal:
        load_config(tmp_path / "mine.py")
    assert "\n" not in str(refusal.value)


def parser_with_files(parser):
    parser.add_argument("--memory", action="append")
    parser.add_argument("files", nargs="+")
    return parser


@pytest.mark.parametrize("command", [[], ["add"]])
def test_positionals_may_lie_on_both_sides_of_a_flag(command):
    parser = argparse.ArgumentParser()
    parser_with_files(parser.add_subparsers().add_parser("add") if command else parser)
    argv = [*command, "a", "--memory", "m", "b", "--config.x.y", "1", "--config.z=2=3", "c"]
    parsed, overrides = flags.parse(parser, argv)
    assert (parsed.files, parsed.memory) == (["a", "b", "c"], ["m"])
    assert overrides == {"x.y": "1", "z": "2=3"}
    with pytest.raises(InputError, match="Nearest: --memory"):
        flags.parse(parser, [*command, "a", "--memroy=m"])


def test_what_follows_two_dashes_is_no_setting():
    parser = parser_with_files(argparse.ArgumentParser())
    parsed, overrides = flags.parse(parser, ["--", "--config.a=b"])
    assert (parsed.files, overrides) == (["--config.a=b"], {})
    with pytest.raises(InputError, match="needs a value"):
        flags.parse(parser, ["a", "--config.train.steps"])
