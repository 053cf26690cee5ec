import base64
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from lxml import etree
from playwright.sync_api import expect

from flax_topicmt.experiments import charts, groups
from flax_topicmt.experiments.systems import Details


def details(source, translation, label="rail", similarity=0.9):
    return {
        "source": source,
        "translation": translation,
        "labels": [label],
        "candidates": [
            {"text": f"{translation} {n}", "votes": 20 - n, "score": -1.5} for n in range(10)
        ],
        "similar": [{"source": source, "target": translation, "score": similarity}],
        "notes": [source],
    }


def chart_texts(address):
    svg = etree.fromstring(base64.b64decode(address.partition(",")[2]))
    return [node.text for node in svg.iterfind(".//{*}text")]


def visit(page):
    page.goto(Path("report.html").resolve().as_uri())


def test_lines_fall_in_the_right_groups():
    assert groups.by_length([5, 6, 60, 0]) == {"1–5": [0], "6–10": [1], "51+": [2]}
    records = [
        {**details("x", "a", similarity=1.0), "share": 1.0, "from_memory": True},
        {**details("y", "a", similarity=0.4), "share": 0.2},
        {"source": "z"},
        {"source": ""},
    ]
    lines = [Details.from_record(record) for record in records]
    assert groups.by_similarity(lines) == {"no match": [2], "0.4–0.6": [1], "0.8–1.0": [0]}
    assert groups.by_share(lines) == {"from memory": [0], "0.2–0.4": [1]}


def test_charts_hold_names_as_text():
    names = [r"$\frac{<b>$", "鉄道", "a\x01b"]
    chart = charts.bars([(charts.shorten(name), {1: (1, 0, 2)}) for name in names], "gain")
    assert {*names[:2], "a b"} <= set(chart_texts(chart))


def test_the_page_cannot_replace_an_input(write, topicmt):
    write("ref.txt", ["a"])
    printed = topicmt("report", "--reference=ref.txt", "--output=ref.txt", "ref.txt", status=2)
    assert ".html" in printed.err
    assert Path("ref.txt").read_text() == "a\n"


def test_one_system_alone_with_learning_curves(page, write, topicmt, monkeypatch):
    history = [{"step": step, "loss": 9 / step, "bleu": step} for step in (1, 2, 3)]
    run = SimpleNamespace(histories=lambda: {"ff0": history, "rr1": history[:1], "fr0": []})
    module = SimpleNamespace(Run=SimpleNamespace(open={Path("my-run"): run}.get))
    monkeypatch.setitem(sys.modules, "flax_topicmt.run", module)
    write("ref.txt", ["the cat sat down", "", "it is late"])
    topicmt("report", "--reference=ref.txt", "--workdir=my-run", "ref.txt")
    visit(page)
    texts = chart_texts(page.locator("#curves").get_attribute("src"))
    assert [text for text in texts if text[:2] in ("ff", "rr", "fr")] == ["ff0", "rr1"]
    assert (
        page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 2
    )
    expect(page.locator("#scores")).to_contain_text("100.00")
    expect(page.locator(".sentence")).to_have_count(3)


def test_browsing(page, write, topicmt):
    count = 230  # More than a page, and more than a chunk of details.
    references = [f"train {n} leaves at nine" for n in range(count)]
    base, ours = list(references), list(references)
    base[7], base[222], ours[9] = "train 7 leaves at ten", "bus 222 leaves nine", ""
    records = [details(f"列車{n}", ours[n], "odd" if n % 2 else "even") for n in range(count)]
    files = write("ref.txt", references), write("base.txt", base), write("ours.jsonl", records)
    topicmt("report", "--names=base,ours", "--reference", *files)
    visit(page)
    numbers, counter = page.locator(".sentence > b"), page.locator("#count")

    expect(page.locator(".breakdowns img")).to_have_count(3)
    expect(numbers).to_have_count(25)
    page.click("#next")
    expect(counter).to_have_text("26–50 of 230")
    page.select_option("#group", label="label odd")
    expect(counter).to_have_text("1–25 of 115")
    page.check("#differ")
    expect(numbers).to_have_text(["#8", "#10"])
    page.select_option("#group", "")
    page.select_option("#order", label="Largest gain: ours")
    expect(numbers).to_have_text(["#223", "#8", "#10"])
    page.fill("#search", "zebra")
    expect(counter).to_have_text("No sentence matches")
    page.fill("#search", "#10")
    expect(page.locator(".sentence .empty")).to_have_count(1)

    page.fill("#search", "BUS")
    expect(page.locator(".sentence mark")).to_have_text(["bus"])
    expect(page.locator(".sentence .gap")).to_have_count(1)
    page.select_option("#against", "baseline")
    expect(page.locator(".sentence mark")).to_have_text(["train", "at"])
    page.click(".sentence summary")
    candidates, pairs = (page.locator(".more table").nth(n) for n in (0, 1))
    expect(candidates).to_contain_text("the top 8 of 10")
    expect(candidates.locator("tr").nth(1).locator("td")).to_have_text(
        ["train 222 leaves at nine 0", "20", "-1.50"]
    )
    expect(pairs).to_contain_text("列車222")


@pytest.mark.filterwarnings("error")
def test_markup_stays_text(page, write, topicmt, hostile):
    write("ref.txt", [hostile])
    write("ours.jsonl", [details(hostile, f"x {hostile}", label=hostile)])
    flags = f"--title={hostile}", f"--names={hostile},2 {hostile}", "--reference=ref.txt"
    topicmt("report", *flags, "ref.txt", "ours.jsonl")
    visit(page)
    page.click(".sentence summary")
    expect(page.locator(".more td").first).to_have_text(f"x {hostile} 0")
    for text in page.locator("h1, #scores .name, .sentence .text").all_text_contents():
        assert hostile in text
    assert page.evaluate("window.ran") is None
    expect(page.locator("img")).to_have_count(3)
