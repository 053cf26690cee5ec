import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import flax_topicmt
from flax_topicmt.cli import main
from flax_topicmt.config import override
from flax_topicmt.corpus import Example, synthetic
from flax_topicmt.ensemble.pool import Candidate
from flax_topicmt.ensemble.selection import SELECTORS, rank
from flax_topicmt.memory import SIMILARITIES, Memory
from flax_topicmt.topics import METHODS, Topics

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def forget_plugins():
    with mock.patch.dict(SIMILARITIES), mock.patch.dict(SELECTORS), mock.patch.dict(METHODS):
        yield


def test_every_public_name_resolves():
    assert all(getattr(flax_topicmt, name).__name__ == name for name in flax_topicmt.__all__)
    assert set(flax_topicmt.__all__) <= set(dir(flax_topicmt))
    assert not hasattr(flax_topicmt, "Translater")


def test_what_needs_no_model_does_not_load_jax(tmp_path):
    (tmp_path / "text").write_text("The valve is open.\n")
    program = """
import sys
from flax_topicmt import Example, InputError, load_config
from flax_topicmt.cli import main
from flax_topicmt.config import override
load_config("tanaka")
assert main(["evaluate", "--reference=text", "text"]) == 0
print(sorted({"jax", "flax", "tensorflow_datasets"} & set(sys.modules)))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.splitlines()[-1] == "[]"


def test_the_examples_in_the_manual_run(synthetic_run, tmp_path, monkeypatch):
    # A new run is prepared, but takes no steps: another model would be 20 s more of compiling.
    fit = mock.Mock()
    monkeypatch.setattr("flax_topicmt.training.loop.Trainer.fit", fit)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(synthetic_run.path, "runs/synthetic")
    Path("examples").symlink_to(EXAMPLES)
    Path("corpus").mkdir()
    for language, line in {"de": "Ventil {} ist offen.\n", "en": "Valve {} is open.\n"}.items():
        Path(f"corpus/train.{language}").write_text("".join(map(line.format, range(10, 60))))

    manual, names = (ROOT / "docs/python.md").read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            assert main(shlex.split(code.replace("\\\n", ""))[1:]) == 0
    fit.assert_called_once()
    assert names["mine"].config.train.steps == 20


@pytest.mark.parametrize("place", [0, 1, 2, 5])
def test_a_similarity_plugs_in_anywhere_on_the_command_line(place, tmp_path, capsys):
    sources = ["open the red valve", "close the red valve", "we like strong tea"]
    Memory.build(tmp_path / "m", [Example(source, "-") for source in sources], "en", "fr")
    arguments = ["memory", "search", f"--memory={tmp_path / 'm'}", "--json", "--similarity=overlap"]
    arguments[place:place] = ["--plugin", str(EXAMPLES / "overlap_similarity.py")]
    assert main([*arguments, "--", "open the valve"]) == 0
    found = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [pair["source"] for pair in found] == sources[:2]
    assert 0 < found[1]["score"] < found[0]["score"] == pytest.approx(1)


def test_the_example_selector_prefers_the_candidate_between_the_others():
    runpy.run_path(str(EXAMPLES / "chrf_selector.py"))
    texts = ["Shut the red valve.", "Open the red valve.", "Open the red tap."]
    pool = [Candidate(text, (-1.0,)) for text in texts]
    assert rank(pool, "chrf")[0].text == "Open the red valve."


def test_the_example_encoder_decodes_with_the_vectors_of_training(synthetic_run, tmp_path):
    runpy.run_path(str(EXAMPLES / "projection_encoder.py"))
    method, source = METHODS["projection"], synthetic_run.source
    learned = Topics.learn(method, source, lambda: synthetic.examples("dev"))
    learned.save(tmp_path / "topics")
    vectors = Topics.load(tmp_path / "topics", method, source).document_vectors(
        synthetic.examples("dev")
    )
    assert len({vector.tobytes() for vector in vectors.values()}) == len(learned.documents) > 1
    for document, vector in learned.training_vectors.items():
        np.testing.assert_allclose(vectors[document], vector, atol=1e-6)


@pytest.mark.parametrize(("text", "cause"), [(None, "no file"), ("a\tb c", "not valid Python")])
def test_a_bad_plugin_gets_one_message(text, cause, tmp_path, capsys):
    plugin = tmp_path / "mine.py"
    if text:
        plugin.write_text(text)
    assert main(["evaluate", f"--plugin={plugin}"]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert str(plugin) in message


def test_a_run_names_the_plugin_that_it_needs(synthetic_run, tmp_path, capsys):
    run = flax_topicmt.Run.open(shutil.copytree(synthetic_run.path, tmp_path / "run"))
    run.config = override(run.config, {"topic.method": "projection"})
    run.save()
    assert main(["decode", f"--workdir={run.path}", "--split=dev"]) == 2
    assert re.search("'projection'.*--plugin=FILE", capsys.readouterr().err)
