"""Preparing and downloading through TFDS."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from flax_topicmt.corpus import Example
from flax_topicmt.corpus.datasets import CORPORA, builder, read_dataset
from flax_topicmt.errors import InputError

FIXTURES = Path(__file__).parents[2] / "fixtures" / "corpora"
SPLITS = ("train", "dev", "test")


@pytest.fixture
def server(tmp_path):
    """Serves `server.folder` at `server.url`, and keeps the paths asked for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            self.server.asked.append(self.path)

    folder = tmp_path / "served"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as http:
        http.folder, http.url, http.asked = folder, f"http://127.0.0.1:{http.server_port}", []
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield http
        http.shutdown()


def splits(data):
    return {split: list(read_dataset(data, split)) for split in SPLITS}


def test_tfds_reads_what_was_prepared(settings, monkeypatch, capsys, caplog):
    monkeypatch.setattr(builder, "RECORDS_PER_READ", 5)
    data = settings("iwslt", FIXTURES / "iwslt16", "de", "en")
    ours = list(read_dataset(data, "train"))
    assert capsys.readouterr().out == ""
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []
    (folder,) = Path(data.prepared).glob("topicmt/iwslt-*/1.0.0")
    theirs = [
        Example(
            record["translation"]["de"].decode(),
            record["translation"]["en"].decode(),
            record["document"].decode(),
            tuple(label.decode() for label in record["labels"]),
        )
        for record in builder.tfds.builder_from_directory(folder).as_data_source("train")
    ]
    assert ours == theirs


def test_prepared_data_is_reused_only_for_the_same_unchanged_files(settings, copy, monkeypatch):
    readings = []
    kyoto = CORPORA["kyoto"]
    counted = replace(kyoto, read=lambda *given: readings.append(given) or kyoto.read(*given))
    monkeypatch.setitem(CORPORA, "kyoto", counted)
    folder = copy("kyoto")
    first = splits(settings("kyoto", folder))
    assert splits(settings("kyoto", folder / "../kyoto")) == first
    splits(settings("kyoto", folder, "en", "ja"))
    assert len(readings) == 1

    article = folder / "RLW/RLW00001.xml"
    before = article.stat()
    article.write_bytes(article.read_bytes().replace(b"Aoba", b"Aoki"))
    os.utime(article, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert splits(settings("kyoto", folder))["test"][0].target == "Aoki Station"
    assert splits(settings("kyoto", FIXTURES / "kyoto")) == first
    assert len(readings) == 3


def test_a_killed_preparation_is_done_again_and_its_remains_removed(settings):
    data = settings("aspec", FIXTURES / "aspec")
    code = f"""
import os, signal
from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.datasets import builder, read_dataset
write = builder.Topicmt._write
builder.Topicmt._write = lambda *given: (write(*given), os.kill(os.getpid(), signal.SIGKILL))
read_dataset({data!r}, "train")
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert list(Path(data.prepared).rglob("*array_record*"))
    assert len(splits(data)["train"]) == 36
    assert {path.parent.name for path in Path(data.prepared).rglob("*array_record*")} == {"1.0.0"}


def test_a_download_happens_only_when_allowed_and_only_once(settings, server, monkeypatch):
    shutil.make_archive(server.folder / "jpn-eng", "zip", FIXTURES / "tatoeba")
    local = replace(CORPORA["tatoeba"], address=f"{server.url}/jpn-eng.zip")
    monkeypatch.setitem(CORPORA, "tatoeba", local)
    with pytest.raises(InputError, match=r"data\.download=true"):
        read_dataset(settings("tatoeba"), "train")
    expected = splits(settings("tatoeba", FIXTURES / "tatoeba", download=True))
    assert server.asked == []
    assert splits(settings("tatoeba", download=True)) == splits(settings("tatoeba")) == expected
    assert server.asked == ["/jpn-eng.zip"]


def test_a_failed_download_says_what_to_do(settings, server, monkeypatch):
    monkeypatch.setitem(CORPORA, "kyoto", replace(CORPORA["kyoto"], address=f"{server.url}/x.tgz"))
    with pytest.raises(InputError, match=r"404.*data\.path"):
        read_dataset(settings("kyoto", download=True), "train")


def test_ted_talks_of_the_catalogue_keep_their_documents_and_order(
    settings, server, tmp_path, monkeypatch
):
    talks = [Example(f"Satz {n}", f"Sentence {n}", f"talk_{n // 10}") for n in range(30)]
    rows = ["talk_name\ten\tde\tfr", "untranslated\tHello\t__NULL__\tBonjour"]
    rows += [f"{talk.document}\t{talk.target}\t{talk.source}\t__NULL__" for talk in talks]
    (tmp_path / "ted").mkdir()
    for split, end in zip(SPLITS, (32, 12, 7), strict=True):
        (tmp_path / f"ted/all_talks_{split}.tsv").write_text("\n".join(rows[:end]))
    shutil.make_archive(server.folder / "ted", "gztar", tmp_path / "ted")
    module = sys.modules[builder.tfds.builder_cls("ted_multi_translate").__module__]
    monkeypatch.setattr(module, "_DATA_URL", f"{server.url}/ted.tar.gz")

    with pytest.raises(InputError, match=r"data\.download=true"):
        read_dataset(settings("ted_multi_translate", "", "de", "en"), "train")
    assert server.asked == []
    found = splits(settings("ted_multi_translate", "", "de", "en", download=True))
    assert found == {"train": talks, "dev": talks[:10], "test": talks[:5]}
    assert next(read_dataset(settings("ted_multi_translate", "", "en", "de"), "dev")) == Example(
        "Sentence 0", "Satz 0", "talk_0"
    )


def test_a_catalogue_dataset_with_only_training_data_gets_dev_and_test(
    settings, server, monkeypatch
):
    for suffix, word in (("deu", "Satz"), ("eng", "Sentence")):
        text = "".join(f"{word} {n}\n" for n in range(30))
        (server.folder / f"tatoeba.deu-eng.{suffix}").write_text(text)
    module = sys.modules[builder.tfds.builder_cls("tatoeba").__module__]
    monkeypatch.setattr(module, "_DATA_URLS", server.url)
    found = splits(settings("tatoeba/tatoeba_de", "", "de", "en", download=True))
    assert [len(part) for part in found.values()] == [24, 3, 3]
    assert set().union(*found.values()) == {
        Example(f"Satz {n}", f"Sentence {n}") for n in range(30)
    }
