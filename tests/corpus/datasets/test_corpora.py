"""Each known corpus, read from its own format and split."""

import itertools
import logging
import random
import shutil
import tarfile
from functools import partial
from pathlib import Path

import pytest

from flax_topicmt.corpus import Example
from flax_topicmt.corpus.datasets import holdout, read_dataset
from flax_topicmt.errors import InputError

FIXTURES = Path(__file__).parents[2] / "fixtures" / "corpora"
SPLITS = ("train", "dev", "test")


@pytest.fixture
def messages(caplog, monkeypatch):
    """What the package logs, whether or not a command has set its logger up."""
    logger = logging.getLogger("flax_topicmt")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    return caplog


def splits(data):
    return {split: list(read_dataset(data, split)) for split in SPLITS}


def documents(examples):
    return [name for name, _ in itertools.groupby(example.document for example in examples)]


def assert_no_shared_sentence(parts):
    sentences = [{text for example in part for text in example[:2]} for part in parts.values()]
    assert len(set().union(*sentences)) == sum(map(len, sentences))


def edit(path, old, new):
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def test_kyoto_gives_checked_translations_split_by_article(settings):
    found = splits(settings("kyoto", FIXTURES / "kyoto"))
    assert found["train"] == [
        Example("月見寺", "Tsukimi-ji Temple", "BDS00004", ("BDS",)),
        Example("寺の庭は広い。", "The temple's garden is large & quiet.", "BDS00004", ("BDS",)),
        Example("紅葉駅", "Momiji Station", "RLW00003", ("RLW",)),
        Example("ホームは二つある。", "It has two platforms.", "RLW00003", ("RLW",)),
        Example("売店はない。", "There is no shop.", "RLW00003", ("RLW",)),
    ]
    assert (documents(found["dev"]), documents(found["test"])) == (["RLW00102"], ["RLW00001"])


def test_aspec_puts_scattered_documents_back_in_order(settings):
    found = splits(settings("aspec", FIXTURES / "aspec"))
    assert [len(part) for part in found.values()] == [36, 6, 6]
    assert len(documents(found["train"])) == 9
    # Its sentences are numbered 8 to 11, which sort otherwise as text.
    first = [example for example in found["train"] if example.document == "B-90A0000001"]
    assert [example.source[:2] for example in first] == ["薄膜", "抵抗", "磁場", "結果"]
    assert first[1][1:] == ("The resistance increased with temperature.", "B-90A0000001", ("B",))
    assert [example.labels for example in found["test"][::2]] == [("J",), ("B",), ("G",)]


@pytest.mark.parametrize(("edition", "size"), [("iwslt16", 36), ("iwslt17", 22)])
def test_iwslt_gives_talks_with_hashtags(settings, edition, size):
    found = splits(settings("iwslt", FIXTURES / edition, "de", "en"))
    assert [len(part) for part in found.values()] == [size, 6, 6]
    assert found["train"][6][:2] == (
        "Forschung & Entwicklung kosten Geld.",
        "Research & development cost money.",
    )
    labels = {example.document: example.labels for example in found["train"]}
    assert [labels[talk] for talk in "123"] == [("ocean", "science"), ("music", "education"), ()]
    assert documents(found["dev"]) == ["11", "12"]
    assert found["test"][1] == Example(
        "Wir messen den Verkehr.", "We measure the traffic.", "21", ("science", "urban planning")
    )


def test_iwslt_without_training_files_says_each_time_that_it_uses_other_years(
    settings, copy, messages
):
    folder = copy("iwslt16")
    data = settings("iwslt", folder, "de", "en")
    assert "31" not in documents(read_dataset(data, "train"))
    assert "train.tags" not in messages.text
    for path in list(folder.rglob("train.tags.*")):
        path.unlink()
    for _ in range(2):
        messages.clear()
        assert documents(read_dataset(data, "train")) == ["31"]
        assert "no train.tags" in messages.text


def test_iwslt_refuses_half_a_pair_of_training_files(settings, copy):
    folder = copy("iwslt16")
    (folder / "de-en/train.tags.de-en.en").unlink()
    with pytest.raises(InputError, match=r"no en file of train\.tags"):
        read_dataset(settings("iwslt", folder, "de", "en"), "train")


@pytest.mark.parametrize(
    ("corpus", "name", "pair"),
    [
        ("tatoeba", "tatoeba", ("彼女は「ここで待って」と言った。", 'She said, "Wait here."')),
        ("jparacrawl", "jparacrawl2", ("「次へ」をクリックします。", 'Click "Next".')),
        ("jparacrawl", "jparacrawl3", ("「次へ」をクリックします。", 'Click "Next".')),
    ],
)
def test_a_corpus_without_splits_gets_them(settings, corpus, name, pair):
    found = splits(settings(corpus, FIXTURES / name))
    assert Example(*pair) in itertools.chain(*found.values())
    assert len(found["dev"]) == len(found["test"]) == 1
    assert_no_shared_sentence(found)


@pytest.mark.parametrize("streamed", [False, True])
def test_held_out_pairs_share_no_sentence_and_ignore_the_order_of_lines(streamed):
    def split(examples):
        parts = {name: [] for name in SPLITS}
        pairs = holdout.by_stream(lambda: examples) if streamed else holdout.by_groups(examples)
        for name, example in pairs:
            parts[name].append(example)
        return parts

    draw = partial(random.Random(0).randrange, 20_000)
    examples = [Example(f"source {draw()}", f"target {draw()}") for _ in range(12_000)]
    found = split(examples)
    assert_no_shared_sentence(found)
    assert len(found["dev"]) == len(found["test"]) == 1000
    assert sorted(split(examples[::-1])["test"]) == sorted(found["test"])
    held = {text for example in found["dev"] + found["test"] for text in example[:2]}
    assert found["train"] == [example for example in examples if held.isdisjoint(example[:2])]
    assert streamed or len(found["train"]) == 10_000


@pytest.mark.parametrize(
    ("corpus", "name", "language"),
    [("kyoto", "kyoto", "ja"), ("tatoeba", "tatoeba", "ja"), ("iwslt", "iwslt17", "de")],
)
def test_the_other_direction_swaps_the_sides(settings, corpus, name, language):
    forward = splits(settings(corpus, FIXTURES / name, language, "en"))
    backward = splits(settings(corpus, FIXTURES / name, "en", language))
    for split in SPLITS:
        assert backward[split] == [Example(e.target, e.source, *e[2:]) for e in forward[split]]


@pytest.mark.parametrize("form", ["zip", "gztar", "xztar"])
def test_an_archive_or_its_folder_reads_as_the_unpacked_files(settings, tmp_path, form):
    archive = shutil.make_archive(tmp_path / "archives/corpus", form, FIXTURES, "aspec")
    expected = splits(settings("aspec", FIXTURES / "aspec"))
    assert splits(settings("aspec", archive)) == expected
    assert splits(settings("aspec", Path(archive).parent)) == expected


def test_kyoto_is_read_from_an_archive_one_article_at_a_time(settings, tmp_path):
    archive = shutil.make_archive(tmp_path / "kyoto", "gztar", FIXTURES, "kyoto")
    assert splits(settings("kyoto", archive)) == splits(settings("kyoto", FIXTURES / "kyoto"))
    with pytest.raises(InputError, match="holds no file such as"):
        read_dataset(settings("aspec", archive), "train")


@pytest.mark.parametrize("form", ["zip", "gztar", "xztar"])
def test_a_truncated_archive_is_refused(settings, tmp_path, form):
    archive = Path(shutil.make_archive(tmp_path / "corpus", form, FIXTURES, "aspec"))
    archive.write_bytes(archive.read_bytes()[:1000])
    with pytest.raises(InputError, match="is damaged"):
        read_dataset(settings("aspec", archive), "train")


def test_an_archive_cannot_write_outside_its_folder(settings, tmp_path):
    with tarfile.open(tmp_path / "corpus.tar", "w") as tar:
        tar.add(FIXTURES / "tatoeba/jpn.txt", "../../../../../jpn.txt")
    with pytest.raises(InputError, match="is damaged"):
        read_dataset(settings("tatoeba", tmp_path / "corpus.tar"), "train")
    assert not list(tmp_path.rglob("jpn.txt"))


@pytest.mark.parametrize(
    ("corpus", "path", "languages", "message"),
    [
        ("kyotoo", "", "ja en", "Nearest: kyoto"),
        ("wmt14_translat/de-en", "", "de en", "Nearest: wmt14_translate"),
        ("wmt14_translate/de_en", "", "de en", "Nearest: de-en"),
        ("wmt14_translate", "", "de en", "has cs, en, not de and en"),
        ("wmt14_translate/de-en", "", "en de", "data.download=true"),
        ("mtnt/en-ja", "", "ja en", "data.download=true"),
        ("mnist", "", "de en", "not a translation dataset"),
        ("aspec", "", "ja en", "no open address"),
        ("aspec", FIXTURES / "nowhere", "ja en", "No such folder or archive"),
        ("aspec", FIXTURES / "kyoto", "ja en", "holds no file such as"),
        ("kyoto", FIXTURES / "kyoto", "de en", "pairs ja with en"),
        ("kyoto", FIXTURES / "kyoto", "en en", "Name two languages"),
        ("kyoto", FIXTURES / "kyoto/BDS", "ja en", "no pairs for dev"),
        ("iwslt", FIXTURES / "iwslt16", "fr en", "no fr file of dev2010"),
        ("jparacrawl", FIXTURES, "ja en", "more than one"),
    ],
)
def test_wrong_settings_are_explained(settings, corpus, path, languages, message):
    with pytest.raises(InputError, match=message):
        read_dataset(settings(corpus, path, *languages.split()), "dev")


@pytest.mark.parametrize(
    ("corpus", "file", "old", "new", "message"),
    [
        ("aspec", "aspec/ASPEC-JE/dev/dev.txt", " ||| The age", " The age", "line 3"),
        ("aspec", "aspec/ASPEC-JE/dev/dev.txt", "| 0 |", "| x |", "no sentence number"),
        ("kyoto", "kyoto/RLW/RLW00001.xml", "</art>", "", "RLW00001.xml is not XML"),
        ("iwslt", "iwslt16/de-en/train.tags.de-en.de", "Danke.\n", "", "not aligned: talk '2'"),
    ],
)
def test_a_broken_file_is_refused_every_time(settings, copy, corpus, file, old, new, message):
    folder = copy(Path(file).parts[0])
    edit(folder.parent / file, old, new)
    for _ in range(2):
        with pytest.raises(InputError, match=message):
            read_dataset(settings(corpus, folder, "de" if corpus == "iwslt" else "ja"), "train")


def test_a_short_line_of_version_3_does_not_pass_for_version_2(settings, copy):
    folder = copy("jparacrawl3")
    edit(folder / "en-ja/en-ja.bicleaner05.txt", "\t駐車場があります。", "")
    with pytest.raises(InputError, match="line 9"):
        read_dataset(settings("jparacrawl", folder), "train")
    found = splits(settings("jparacrawl", folder, skip_broken=True))
    assert "Parking" not in str(found)
    assert "Prices" in str(found)


def test_real_iwslt(settings, real_data):
    found = splits(settings("iwslt", real_data / "iwslt", "de", "en"))
    assert [len(part) for part in found.values()] == [1433 + 1700 + 993, 888, 1568]
    talks = [talk for part in found.values() for talk in documents(part)]
    assert len(talks) == len(set(talks))
    labels = {label for part in found.values() for example in part for label in example.labels}
    assert "climate change" in labels
    assert labels.isdisjoint({"talks", "NA", ""})


def test_real_tatoeba(settings, real_data):
    found = splits(settings("tatoeba", real_data / "tatoeba"))
    assert [len(part) for part in found.values()] == [76_428 - 2000, 1000, 1000]
    assert len({example.source for part in found.values() for example in part}) == 63_966
    assert_no_shared_sentence(found)


def test_real_kyoto_articles_with_a_bare_ampersand_and_a_byte_order_mark(
    settings, real_data, tmp_path
):
    with tarfile.open(next((real_data / "kyoto").glob("*.tar.*"))) as tar:
        awkward = (entry for entry in tar if Path(entry.name).stem in ("GNM00155", "PNM00462"))
        tar.extractall(tmp_path / "kyoto", itertools.islice(awkward, 2), filter="data")
    found = list(read_dataset(settings("kyoto", tmp_path / "kyoto"), "train"))
    assert documents(found) == ["GNM00155", "PNM00462"]
    assert len(found) == sum(path.read_bytes().count(b"<j>") for path in tmp_path.rglob("*.xml"))
