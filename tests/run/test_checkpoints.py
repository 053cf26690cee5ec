import resource
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from flax_topicmt.errors import InputError
from flax_topicmt.run import checkpoints as module
from flax_topicmt.run import files
from flax_topicmt.run.checkpoints import PLATEAU, Checkpoints, Progress


def arrays(step):
    random = np.random.default_rng(step)
    return {"layer": {"kernel": random.random((64, 64), np.float32)}, "seen": np.int32([step])}


SHAPES = arrays(0)


def progress(*scores):
    """One check at each step from 1."""
    history = [{"step": step, "bleu": bleu} for step, bleu in enumerate(scores, 1)]
    return Progress(len(scores), 0.0, history)


def save(checkpoints, *scores):
    checkpoints.save(arrays(len(scores)), arrays(100 + len(scores)), progress(*scores))


def step_of(params):
    step = int(params["seen"][0])
    jax.tree.map(np.testing.assert_array_equal, params, arrays(step))
    return step


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    checkpoints = Checkpoints(tmp_path_factory.mktemp("member") / "a name with 100% #1?")
    scores = [10, 30, 20, 25]
    for count in range(1, 5):
        save(checkpoints, *scores[:count])
    return checkpoints


@pytest.fixture
def saved(original, tmp_path):
    """Steps 2 (the best), 3 and 4, in a folder other than the one they were written to."""
    return Checkpoints(shutil.copytree(original.folder, tmp_path / "moved"))


def largest_file(folder):
    return max((path for path in folder.rglob("d/*")), key=lambda path: path.stat().st_size)


def flip_a_byte(checkpoint):
    path = largest_file(checkpoint / "params")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "a changed byte": flip_a_byte,
    "a short file": lambda path: largest_file(path / "params").write_bytes(b"x"),
    "no manifest": lambda path: (path / "params/manifest.ocdbt").unlink(),
    "no moments": lambda path: shutil.rmtree(path / "moments"),
    "no progress": lambda path: (path / "progress/metadata").write_text("[]"),
    "no metadata": lambda path: (path / "_CHECKPOINT_METADATA").write_text(""),
}


def test_the_best_the_latest_and_a_spare_are_kept(saved):
    assert sorted(path.name for path in saved.folder.iterdir()) == ["2", "3", "4"]
    assert [step_of(saved.params(SHAPES, step)) for step in ("best", "latest", "3")] == [2, 4, 3]
    with pytest.raises(InputError, match=r"no step 1\. It has best, latest, 2, 3, 4"):
        saved.params(SHAPES, 1)


def test_orbax_restores_what_our_reader_does(saved):
    import orbax.checkpoint as ocp

    with ocp.CheckpointManager(saved.folder) as manager:
        wanted = ocp.args.Composite(params=ocp.args.StandardRestore(SHAPES))
        assert step_of(manager.restore(manager.latest_step(), args=wanted).params) == 4


def test_scores_on_the_plateau_neither_pick_the_best_nor_use_up_patience():
    wandering = progress(PLATEAU / 2, 0, 0.1, 0, 0, 0, 0)
    assert (wandering.best_step, wandering.checks_since_best) == (7, 0)
    assert progress(0, 20, 0, 19).checks_since_best == 2


@pytest.mark.parametrize("kind", DAMAGE)
def test_resuming_sets_a_damaged_checkpoint_aside_and_says_so(saved, kind, said):
    DAMAGE[kind](saved.folder / "4")
    items, found = saved.resume(params=SHAPES, moments=SHAPES)
    assert (step_of(items["params"]), step_of(items["moments"]), found.step) == (3, 103, 3)
    assert f"{saved.folder / '4'} is damaged" in said()
    assert (saved.steps(), (saved.folder / "4.damaged").is_dir()) == ([2, 3], True)


def test_the_next_best_stands_in_for_a_damaged_best(saved, said):
    flip_a_byte(saved.folder / "2")
    assert step_of(saved.params(SHAPES)) == 4
    assert f"{saved.folder / '2'} is damaged" in said()
    with pytest.raises(InputError, match="damaged"):
        saved.params(SHAPES, 2)


def test_checkpoints_of_another_model_are_refused_and_left_alone(saved):
    other = SHAPES | {"seen": np.int32([1, 2])}
    with pytest.raises(InputError, match="Restore it"):
        saved.resume(params=other)
    assert saved.steps() == [2, 3, 4]


# TensorStore may finish another write after orbax has given up and closed its event loop.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_harms_nothing(saved, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot save step 5 .*: File too large"):
            save(saved, 10, 30, 20, 25, 40)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(path.name for path in saved.folder.iterdir()) == ["2", "3", "4"]
    assert step_of(saved.params(SHAPES, "latest")) == 4
    assert "Traceback" not in caplog.text


def test_a_reader_finds_only_whole_checkpoints_at_every_moment_of_a_save(saved, monkeypatch):
    seen = set()

    def looking(function):
        def call(*arguments):
            reader = Checkpoints(saved.folder)
            seen.add(tuple(step_of(reader.params(SHAPES, step)) for step in reader.steps()))
            return function(*arguments)

        return call

    for owner, name in ((files, "sync"), (files, "remove"), (Path, "rename"), (Path, "replace")):
        monkeypatch.setattr(owner, name, looking(getattr(owner, name)))
    saved.resume(params=SHAPES)
    save(saved, 10, 30, 20, 25, 40)
    assert seen == {(2, 3, 4), (2, 3, 4, 5), (2, 4, 5)}


def test_a_reader_whose_checkpoint_is_deleted_under_it_takes_the_new_one(saved, monkeypatch, said):
    read = module._read_arrays

    def overtaken(*arguments):
        monkeypatch.setattr(module, "_read_arrays", read)
        save(Checkpoints(saved.folder), 10, 30, 20, 25, 40)
        return read(*arguments)

    monkeypatch.setattr(module, "_read_arrays", overtaken)
    assert step_of(saved.params(SHAPES)) == 5
    assert not said()


@pytest.fixture
def said(monkeypatch):
    lines = []
    monkeypatch.setattr(module.log, "warning", lambda form, *values: lines.append(form % values))
    return lambda: "\n".join(lines)
