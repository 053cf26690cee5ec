import bz2
import gzip
import lzma
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus import Example, has_split, read_input, read_pairs, read_split, synthetic
from flax_topicmt.errors import InputError

FIXTURES = Path(__file__).parents[1] / "fixtures" / "files"
DATA = DataConfig(source="ja", target="en")
PAIRS = [
    Example("橋を渡ります。", "I cross the bridge.", "walk", ("travel",)),
    Example("はい、そうです。", "Yes, that is so.", "walk", ("travel", "talk")),
    Example("彼は「東」と言った。", 'He said "east".', "walk", ("talk",)),
    Example("箸は{0}膳あります。", "There are {0} pairs of chopsticks.", "meal"),
]
COMPRESSORS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
formats = pytest.mark.parametrize("format", ["tsv", "csv", "jsonl", "tmx"])


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "download" / "corpus-main"
    folder.mkdir(parents=True)
    (folder / "train.ja.gz").write_bytes(gzip.compress("はい\n".encode()))
    (folder / "train.en").write_text("yes\n")
    shutil.copy(FIXTURES / "pairs.tmx", folder)
    return folder


@formats
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_every_format_gives_the_same_examples(tmp_path, format, suffix):
    path = tmp_path / f"PAIRS.{format.upper()}{suffix}"
    path.write_bytes(COMPRESSORS[suffix]((FIXTURES / f"pairs.{format}").read_bytes()))
    assert list(read_pairs(path, DATA)) == PAIRS
    without_target = [pair._replace(target="") for pair in PAIRS]
    assert [example._replace(target="") for example in read_input(path, DATA)] == without_target


@formats
def test_saving_on_windows_changes_nothing(tmp_path, format):
    text = (FIXTURES / f"pairs.{format}").read_text("utf-8").rstrip()
    (tmp_path / "export.dat").write_text(text, "utf-16", newline="\r\n")
    assert list(read_pairs(tmp_path / "export.dat", replace(DATA, format=format))) == PAIRS


@pytest.mark.parametrize("kind", ["folder", "zip", "tar", "gztar"])
def test_splits_are_found_in_a_folder_or_under_an_archives_top_folder(tmp_path, corpus, kind):
    path = corpus if kind == "folder" else shutil.make_archive(tmp_path / "a", kind, corpus.parent)
    data = replace(DATA, path=str(path), train="train", dev="pairs.tmx")
    assert list(read_split(data, "train")) == [Example("はい", "yes")]
    assert list(read_split(data, "dev")) == PAIRS
    assert [has_split(data, split) for split in ("train", "dev", "test")] == [True, True, False]


def test_an_archive_of_one_file_stands_for_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.write(FIXTURES / "pairs.csv", "pairs.csv")
        archive.writestr("__MACOSX/._pairs.csv", b"\0")
    assert list(read_pairs(tmp_path / "export.zip", DATA)) == PAIRS
    with zipfile.ZipFile(tmp_path / "export.zip", "a") as archive:
        archive.writestr("README", "")
    with pytest.raises(InputError, match=r"archive of 2 files.*data\.path"):
        read_pairs(tmp_path / "export.zip", DATA)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zip", ".tar.gz"])
def test_a_download_cut_short_is_refused(tmp_path, suffix):
    compress = COMPRESSORS.get(suffix, gzip.compress)
    (path := tmp_path / f"a.tsv{suffix}").write_bytes(compress(b"hai\tyes\n" * 50)[:-10])
    with pytest.raises(InputError, match=r"Cannot read .*a\.tsv.*damaged"):
        list(read_pairs(path, DATA))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train": ""}, r"No train data.*data\.train"),
        ({"train": "trian"}, r"No such file: .*trian, nor the pair trian\.ja and trian\.en"),
        ({"target": "de"}, r"No such file: .*train\.de, which would pair with .*train\.ja\.gz"),
        ({"train": ".."}, "is a folder"),
        ({"source": ""}, r"prefix.*data\.source"),
        ({"train": "train.en"}, "one column.*common prefix"),
        ({"train": "pairs.tmx", "target": ""}, r"many languages.*data\.target"),
        ({"train": "pairs.tmx", "format": "tmz"}, "Nearest: tmx"),
        ({"path": "nowhere"}, "No such folder or archive: nowhere"),
        ({"path": __file__}, "neither a folder nor an archive"),
        ({"encoding": "shiftjiss"}, "Unknown data.encoding.*shift.jis"),
    ],
)
def test_a_wrong_setting_gets_one_message(corpus, change, message):
    data = replace(DATA, **{"path": str(corpus), "train": "train"} | change)
    with pytest.raises(InputError, match=message):
        list(read_split(data, "train"))


@pytest.mark.parametrize("name", ["terms.XLSX", "job.sdlxliff", "export.xml.gz"])
def test_another_tools_format_is_named_unless_the_format_is_given(tmp_path, name):
    compress = COMPRESSORS.get(Path(name).suffix, bytes)
    (tmp_path / name).write_bytes(compress((FIXTURES / "pairs.tmx").read_bytes()))
    with pytest.raises(InputError, match=r"Export it as TMX.*data\.format"):
        read_pairs(tmp_path / name, DATA)
    assert list(read_pairs(tmp_path / name, replace(DATA, format="tmx"))) == PAIRS


def test_the_synthetic_corpus_needs_no_files():
    data = DataConfig(corpus="synthetic")
    assert has_split(data, "test")
    assert list(read_split(data, "test")) == list(synthetic.examples("test"))


def test_missing_input_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_input(tmp_path / "missing.txt", DATA)
    with pytest.raises(InputError, match="is a folder"):
        read_input(tmp_path, DATA)


def test_the_manuals_examples_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(Path(__file__).parents[2])
    manual = Path("docs/files.md").read_text("utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL))
    for format in ("csv", "json"):
        (path := tmp_path / f"a.{format}").write_text(blocks[format], "utf-8")
        assert [example[:3] for example in read_pairs(path, DATA)] == [PAIRS[1][:3]]
    exec(blocks["python"], {})
    assert len(capsys.readouterr().out.splitlines()) == len(PAIRS)


def test_real_corpora_are_read_whole(real_data):
    tanaka = replace(DATA, path=str(real_data / "tanaka"), train="train")
    assert sum(1 for _ in read_split(tanaka, "train")) == 50_000
    archive = str(real_data / "tatoeba" / "jpn-eng.zip")
    tatoeba = DataConfig(source="en", target="ja", path=archive, train="jpn.txt")
    assert sum(1 for _ in read_split(tatoeba, "train")) == 76_428
