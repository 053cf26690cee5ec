"""What the folder promises: whole after any fault, safe to share, and never someone else's."""

import itertools
import json
import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.memory import Memory, folder, is_memory, segment


def pairs(start, end, target="old"):
    return [Example(f"open valve {number}", target) for number in range(start, end)]


def files(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


@pytest.fixture
def path(tmp_path):
    Memory.build(tmp_path / "memory", pairs(0, 20), "en", "fr")
    return tmp_path / "memory"


def test_text_comes_back_as_it_went_in_after_a_move(tmp_path):
    examples = [
        Example(' A "b"\\\t\r\n\u2028\0😀\ud83d ', "<b>é</b>\n", "doc,1", ("x,y", "法")),
        Example("short", "court"),
    ]
    fingerprint = Memory.build(tmp_path / "a", examples, "en-GB", "fr").fingerprint
    memory = Memory.open((tmp_path / "a").rename(tmp_path / "b"))
    assert list(memory) == examples
    assert (memory.source, memory.target, memory.fingerprint) == ("en-GB", "fr", fingerprint)
    assert memory.lookup(examples[0].source) == examples[0]
    assert memory.lookup("Short") is None


def test_a_memory_may_be_empty(tmp_path):
    memory = Memory.build(tmp_path, [], "en", "fr")
    assert (memory.search("a b", "tfidf", 4), memory.unknown_words("a")) == ([], ["a"])
    assert memory.add(pairs(0, 2)) == (2, 0)
    assert memory.remove(memory) == (0, 2)
    assert set(files(tmp_path)) == {"memory.json", "memory.lock"}


def test_adding_an_export_twice_changes_no_file(path):
    export = [*pairs(10, 30, "new"), *pairs(10, 12, "other")]
    assert Memory.open(path).add(export) == (22, 10)
    before = files(path)
    assert Memory.open(path).add(export) == (0, 0)
    assert files(path) == before


def test_many_small_adds_leave_few_segments(path):
    memory = Memory.open(path)
    for pair in pairs(20, 100):
        memory.add([pair])
        assert len(folder.read(path).segments) <= 3
    assert list(memory) == pairs(0, 100)
    assert len(files(path)) <= 5


def rebuild(path):
    Memory.build(path, pairs(15, 25, "new"), "en", "fr")


def add(path):
    Memory.open(path).add(pairs(15, 25, "new"))


def kill_at_sync(count, write, path):
    calls = itertools.count()
    os.fsync = lambda _: next(calls) == count and os.kill(os.getpid(), signal.SIGKILL)
    segment.SEGMENT_BYTES = 200
    write(path)


@pytest.mark.filterwarnings("ignore:.*fork")  # The child needs none of the parent's threads.
@pytest.mark.parametrize(("write", "kept"), [(rebuild, 0), (add, 15)])
def test_a_writer_killed_at_any_step_leaves_the_old_memory_or_the_new(path, write, kept):
    old, new = pairs(0, 20), pairs(0, kept) + pairs(15, 25, "new")
    for count in itertools.count():
        copy = shutil.copytree(path, path.with_name(str(count)))
        child = multiprocessing.get_context("fork").Process(
            target=kill_at_sync, args=(count, write, copy)
        )
        child.start()
        child.join()
        assert list(Memory.open(copy)) in (old, new)
        write(copy)
        assert list(Memory.open(copy)) == new
        manifest = (copy / "memory.json").read_text()
        assert {name for name in files(copy) if name not in manifest} == {
            "memory.json",
            "memory.lock",
        }
        if child.exitcode != -signal.SIGKILL:
            break
    assert child.exitcode == 0
    assert count >= 6


def test_a_build_discards_corrections_only_when_told_to(path):
    add(path)
    before = files(path)
    with pytest.raises(InputError, match="--replace"):
        rebuild(path)
    assert files(path) == before
    assert list(Memory.build(path, pairs(0, 2), "en", "fr", replace=True)) == pairs(0, 2)


def test_a_killed_first_build_does_not_block_the_next(path):
    (path / "memory.json").rename(path / "memory.partial")
    assert not is_memory(path)
    assert list(Memory.build(path, pairs(0, 2), "en", "fr")) == pairs(0, 2)


def test_a_bad_pair_late_in_the_stream_changes_nothing(path, monkeypatch):
    monkeypatch.setattr(segment, "SEGMENT_BYTES", 200)
    before, broken = files(path), [*pairs(0, 20, "new"), Example("open valve 3", " ")]
    with pytest.raises(InputError, match="empty side"):
        Memory.open(path).add(broken)
    with pytest.raises(InputError, match="empty side"):
        Memory.build(path, broken, "en", "fr")
    assert files(path) == before


def test_writers_take_turns_while_readers_open(path):
    def write_then_read(pair):
        Memory.open(path).add([pair])
        return Memory.open(path).lookup(pair.source)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_then_read, pairs(20, 44))) == pairs(20, 44)
    assert sorted(Memory.open(path)) == sorted(pairs(0, 44))


def test_an_open_reader_survives_a_rebuild(path):
    reader = Memory.open(path)
    rebuild(path)
    assert reader.search("open valve 3", "tfidf", 1) == [(pairs(3, 4)[0], 1.0)]
    assert list(reader) == pairs(0, 20)


def test_opening_follows_a_writer_that_deletes_the_listed_files(path, monkeypatch):
    stale = [folder._manifest(path)]
    rebuild(path)
    current = folder._manifest
    monkeypatch.setattr(folder, "_manifest", lambda path: stale.pop() if stale else current(path))
    assert list(Memory.open(path)) == pairs(15, 25, "new")


@pytest.mark.parametrize("name", ["notes.txt", "memory.json"])
def test_build_leaves_other_folders_and_files_alone(tmp_path, name):
    (tmp_path / name).write_text("[1]")
    for place in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match="something other than a memory"):
            rebuild(place)
        with pytest.raises(InputError, match="is not a memory"):
            Memory.open(place)
    assert files(tmp_path) == {name: b"[1]"}


def test_languages_must_agree(path, tmp_path):
    Memory.build(tmp_path / "regional", pairs(20, 22), "EN-us", "fr_CA")
    both = Memory.open(path, tmp_path / "regional")
    assert len(both) == 22
    with pytest.raises(InputError, match="only the one to change"):
        both.add(pairs(0, 1))
    Memory.build(tmp_path / "reverse", pairs(0, 2), "fr", "en")
    with pytest.raises(InputError, match="translates fr to en, not en to fr"):
        Memory.open(path, tmp_path / "reverse")


def test_another_format_version_is_refused(path):
    manifest = json.loads((path / "memory.json").read_text())
    (path / "memory.json").write_text(json.dumps(manifest | {"version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        Memory.open(path)


def write_pickle(file):
    with file.open("wb") as stream:
        np.save(stream, np.array([print], object))


@pytest.mark.parametrize(
    "damage",
    [
        os.remove,
        lambda file: os.truncate(file, 0),
        lambda file: os.truncate(file, 999),
        write_pickle,
    ],
)
def test_damage_is_named_and_a_rebuild_mends_it(path, damage):
    damage(next(path.glob("*.arrays")))
    with pytest.raises(InputError, match="is damaged"):
        Memory.open(path)
    assert list(Memory.build(path, pairs(0, 20), "en", "fr")) == pairs(0, 20)
