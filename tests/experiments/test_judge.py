import json
from pathlib import Path

import pytest
from lxml import html
from playwright.sync_api import expect

from flax_topicmt.experiments.blind import Key
from flax_topicmt.experiments.tally import read_key, tally

KEY = Key("s", ["ours", "base"], lines=[3, 1, 2], first_is_a=[True, False, True])


@pytest.fixture
def make_page(write, topicmt):
    def make_page(sources, first, second, *flags, status=0):
        files = write("src.txt", sources), write("alpha.txt", first), write("omega.txt", second)
        return topicmt("judge", "page", *flags, "--source", *files, status=status)

    return make_page


def numbered(count):
    return [[f"{word} {n}" for n in range(1, count + 1)] for word in ("source", "good", "poor")]


def page_data(name="judge.html"):
    return json.loads(html.parse(name).find(".//script[@id='data']").text)


def export(page, judge):
    page.fill("#judge", judge)
    with page.expect_download() as download:
        page.click("text=Export answers")
    download.value.save_as(name := download.value.suggested_filename)
    return name


def test_only_the_key_tells_the_systems_apart(make_page):
    make_page(*numbered(60))
    key, data = read_key("judge.key.json"), page_data()
    assert sorted(key.lines) == list(range(1, 61)) != key.lines
    assert sum(key.first_is_a) == 30
    assert list(data) == ["study", "items"]
    for item, line, first_is_a in zip(data["items"], key.lines, key.first_is_a, strict=True):
        a, b = ("good", "poor") if first_is_a else ("poor", "good")
        texts = {"source": f"source {line}", "a": f"{a} {line}", "b": f"{b} {line}"}
        assert item == {**texts, "references": []}
    assert not any(name in Path("judge.html").read_text("utf-8") for name in ("alpha", "omega"))


def test_the_seed_repeats_the_sample_but_not_the_sides(make_page):
    for name in ("one", "two"):
        make_page(*numbered(90), "--sample=60", f"--output={name}.html")
    one, two = read_key("one.key.json"), read_key("two.key.json")
    assert len(one.lines) == 60
    assert set(one.lines) == set(two.lines)
    assert one.first_is_a != two.first_is_a


def test_document_breaks_are_left_out_and_empty_translations_are_not(make_page):
    make_page(["x", "", "y"], ["a", "", ""], ["b", "", ""])
    assert sorted(read_key("judge.key.json").lines) == [1, 3]


def test_a_giveaway_is_noticed(make_page):
    assert "tell them apart" in make_page(["x"], ["It is late."], ["it is late ."]).err


def test_a_key_is_never_overwritten(make_page):
    make_page(*numbered(3))
    before = page_data(), read_key("judge.key.json")
    assert "judge.key.json exists" in make_page(*numbered(3), status=2).err
    assert (page_data(), read_key("judge.key.json")) == before


def test_a_page_needs_enough_to_judge(make_page, topicmt):
    assert "from 1 to 3" in make_page(*numbered(3), "--sample=4", status=2).err
    assert "--source" in topicmt("judge", "page", "alpha.txt", "omega.txt", status=2).err
    assert "two systems" in topicmt("judge", "page", "alpha.txt", status=2).err


def test_the_tally_unblinds_and_counts_each_sentence_once_in_its_test():
    result = tally(
        KEY, {"Ann": {0: "a", 1: "b", 2: "both bad"}, "Bo": {0: "a", 1: "a"}, "Cy": {1: "b"}}
    )
    assert result.table().rows == [
        ["ours > base", "66.7%", 4],
        ["ours < base", "16.7%", 1],
        ["both good", "0.0%", 0],
        ["both bad", "16.7%", 1],
    ]
    assert (result.wins, result.p) == ((2, 0), 0.5)
    assert result.agreement.observed == pytest.approx((1 + 1 / 3) / 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"study": "t"}, "another page"),
        ({"judge": "ann "}, "both by"),
        ({"answers": {"4": "a"}}, "item '4'"),
        ({"answers": {"1": ["a"]}}, "with ['a']"),
        ({"answers": None}, "lacks a valid 'answers'"),
    ],
)
def test_bad_judgements_are_refused(write, topicmt, change, message):
    write("judge.key.json", [KEY.to_json()])
    good = {"study": "s", "judge": "Ann", "answers": {"1": "a"}}
    files = write("1.json", [good]), write("2.json", [good | {"judge": "Bo"} | change])
    assert message in topicmt("judge", "tally", *files, status=2).err


def test_from_the_page_to_the_tally(make_page, page, topicmt):
    make_page(*numbered(4))
    page.goto(Path("judge.html").resolve().as_uri())

    def prefer(word):
        page.keyboard.press("1" if word in page.inner_text("#a") else "2")

    prefer("good")
    page.keyboard.press("4")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("[aria-pressed=true]")).to_contain_text("Both are bad")
    prefer("good")
    page.reload()
    expect(page.locator("#progress")).to_have_text("Sentence 3 of 4 · 2 judged")
    page.locator("#judge").press_sequentially("1234")
    page.dblclick("text=Both are good")
    prefer("poor")
    expect(page.locator("#done")).to_be_visible()
    page.keyboard.press("3")
    files = [export(page, "Ann")]

    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#clear")
    prefer("good")
    files.append(export(page, "花子"))

    result = json.loads(topicmt("judge", "tally", "--format=json", *files).out)
    assert result["judges"] == {"Ann": 4, "花子": 1}
    assert list(result["counts"].values()) == [3, 1, 1, 0]
    assert "alpha.txt > omega.txt" in topicmt("judge", "tally", *files).out


def test_markup_stays_text_and_equal_outputs_cannot_win(make_page, page, hostile):
    make_page([hostile], [hostile], [hostile], "--reference=src.txt")
    page.goto(Path("judge.html").resolve().as_uri())
    page.keyboard.press("1")
    expect(page.locator("#progress")).to_contain_text("0 judged")
    expect(page.locator("#question .text")).to_have_text([hostile] * 4)
    assert page.evaluate("window.ran") is None
