"""`topicmt decode`, with a script in place of the search."""

import io
import json
import os
import sys
import threading

import pytest

from flax_topicmt import cli
from flax_topicmt.errors import InputError
from flax_topicmt.translator import outputs
from flax_topicmt.translator import translator as module

LINES = [
    f"{who}は{what}を使いました。" if what else ""
    for who in ("彼", "健", "私")
    for what in ("ボール", "バット", "", "コート")
]
TEXT = "\n".join(LINES) + "\n"


@pytest.fixture
def decode(synthetic_run, script, tmp_path, monkeypatch):
    workdir = synthetic_run.path.resolve()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(module, "_WINDOW", 2)
    (tmp_path / "in.txt").write_text(TEXT, encoding="utf-8")

    def decode(flags, stdin=None):
        script.calls.clear()
        if stdin is not None:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stdin))
        return cli.main(["decode", f"--workdir={workdir}", "--method=base", *flags.split()])

    return decode


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def interrupt(script, monkeypatch, after):
    """Ctrl-C comes once, after this many calls of the search."""
    decode = script.decode

    def interrupted(members, jobs):
        if len(script.calls) == after:
            monkeypatch.setattr(script, "decode", decode)
            raise KeyboardInterrupt
        return decode(members, jobs)

    monkeypatch.setattr(script, "decode", interrupted)


def test_a_file_and_a_pipe_give_the_same_lines(decode, capsys, tmp_path):
    assert decode("--input=in.txt --output=out.txt --details=details.jsonl") == 0
    assert decode("", io.BytesIO(TEXT.encode())) == 0
    written = contents(tmp_path)
    assert sorted(written) == ["details.jsonl", "in.txt", "out.txt"]
    assert capsys.readouterr().out == written["out.txt"].decode()
    details = list(map(json.loads, written["details.jsonl"].splitlines()))
    assert [record["source"] for record in details] == LINES
    assert [record["translation"] for record in details] == written["out.txt"].decode().splitlines()


def test_a_folder_comes_back_under_the_same_names(decode, tmp_path):
    files = {"a.txt": TEXT, "deep/b.ja": LINES[0], "empty.md": "", ".hidden": "x", "c.png": "\0"}
    (tmp_path / "in/deep").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "in" / name).write_text(text, encoding="utf-8")
    assert decode("--input=in --output=out --details=details.jsonl") == 0
    written = contents(tmp_path / "out")
    counts = {name: text.count(b"\n") for name, text in written.items()}
    assert counts == {"a.txt": len(LINES), "deep/b.ja": 1, "empty.md": 0}
    assert written["a.txt"].startswith(written["deep/b.ja"])
    details = list(map(json.loads, (tmp_path / "details.jsonl").read_bytes().splitlines()))
    assert (
        len({tuple(d["labels"]) for d in details if d["file"] == "out/a.txt" and d["source"]}) == 1
    )


@pytest.mark.parametrize("source", ["--input=in.txt", "--input=in", ""])
def test_an_interrupted_decode_goes_on(decode, script, tmp_path, monkeypatch, source):
    (tmp_path / "in").mkdir()
    for name, lines in {"a": LINES[:3], "b": LINES[3:]}.items():
        (tmp_path / "in" / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    flags = f"{source} --output=to/out --details=to/details.jsonl"
    decode(flags, io.BytesIO(TEXT.encode()))
    unbroken = contents(tmp_path / "to")

    interrupt(script, monkeypatch, after=3)
    assert decode(flags, io.BytesIO(TEXT.encode())) == 130
    details = tmp_path / "to/details.jsonl"
    assert details.read_bytes().count(b"\n") == 6
    details.write_bytes(details.read_bytes()[:-9])  # As if killed while writing.
    assert decode(flags, io.BytesIO(TEXT.encode())) == 0
    assert sum(script.calls) == sum(map(bool, LINES[5:]))
    assert contents(tmp_path / "to") == unbroken


@pytest.mark.parametrize(
    "change", ["--topic=cars", "--config.search.beam=2", "--input=other.txt", "--details=d", ""]
)
def test_changed_work_starts_over(decode, script, weights, tmp_path, monkeypatch, capsys, change):
    (tmp_path / "other.txt").write_text(TEXT.replace("私", "彼女"), encoding="utf-8")
    interrupt(script, monkeypatch, after=3)
    decode("--input=in.txt --output=out.txt")
    if not change:
        first, second = weights
        monkeypatch.setitem(weights, first, weights[second])
    assert decode(f"--input=in.txt --output=out.txt {change}") == 0
    assert sum(script.calls) == sum(map(bool, LINES))
    assert "Starting over" in capsys.readouterr().err
    assert (tmp_path / "out.txt").read_bytes().count(b"\n") == len(LINES)


def test_two_commands_cannot_share_an_output(tmp_path):
    arguments = tmp_path / "marker", "work", [[outputs.Part(tmp_path / "out", 1)]]
    refused = pytest.raises(InputError, match="Another command")
    with outputs.resuming(*arguments), refused, outputs.resuming(*arguments):
        pass


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--input=in.txt --output=link.txt", "would overwrite in.txt"),
        ("--input=in.txt --output=old --details=old", "would overwrite old"),
        ("--input=in.txt --memory=pairs --output=pairs.en", "would overwrite pairs.en"),
        ("--input=in.txt --memory=in --details=in/new", "would change the folder in"),
        ("--input=in --output=in/out", "would change the folder in"),
        ("--input=in", "--output must name a folder"),
        ("--input=in.txt --output=in", "in is a folder"),
        ("--input=in --output=kept", "in/z.txt, line 2 is not UTF-8"),
        ("--input=in/z.txt --output=old", "line 2 is not UTF-8"),
        ("--output=old", "standard input, line 2 is not UTF-8"),
        ("--details=old", "standard input, line 2 is not UTF-8"),
        ("--input=missing --output=old", "No such file"),
        ("--input=in.txt --output=old --topic=sprots", "Nearest: sports"),
        ("--input=in.txt --output=old --memory=missing", "No such file"),
    ],
)
def test_a_refusal_harms_no_file(decode, tmp_path, capsys, flags, message):
    bad = b"good\n\xff\n"
    for name in ("old", "pairs.ja", "pairs.en", "in/a.txt", "kept/a.txt", "in/z.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(bad if name == "in/z.txt" else b"text\n")
    (tmp_path / "link.txt").hardlink_to(tmp_path / "in.txt")
    before = contents(tmp_path)
    assert decode(flags, io.BytesIO(bad)) == 2
    assert message in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_memory_named_from_home_is_not_overwritten(decode, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "tm.tsv").write_text("猫\tcat\n", encoding="utf-8")
    assert decode("--input=in.txt --memory=~/tm.tsv --output=tm.tsv") == 2
    assert (tmp_path / "tm.tsv").read_text(encoding="utf-8") == "猫\tcat\n"


def test_no_file_of_the_run_is_overwritten(decode, synthetic_run, monkeypatch, capsys):
    monkeypatch.setattr(outputs, "resuming", lambda *_: pytest.fail("It went on to write."))
    for path in synthetic_run.path.resolve().iterdir():
        assert decode(f"--input=in.txt --output={path / 'x' if path.is_dir() else path}") == 2
        assert "Name another place" in capsys.readouterr().err


@pytest.mark.parametrize(("flags", "end"), [("--topic=sports", "\n"), ("", "\n\n")])
def test_a_line_is_answered_before_the_next_is_sent(decode, monkeypatch, flags, end):
    answered, in_time = threading.Semaphore(0), []
    monkeypatch.setattr(module, "_WINDOW", 100)
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    sys.stdout.flush = answered.release
    reading, writing = os.pipe()

    def type_lines():
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            for line in LINES[:2]:
                pipe.write((line + end).encode())
                while (ok := answered.acquire(timeout=60)) and not is_answered(len(in_time) + 1):
                    pass
                in_time.append(ok)

    def is_answered(lines):
        return sys.stdout.getvalue().count("\n") == lines * len(end)

    typist = threading.Thread(target=type_lines)
    typist.start()
    with os.fdopen(reading, "rb") as pipe:
        assert decode(flags, pipe) == 0
    typist.join()
    assert in_time == [True, True]
