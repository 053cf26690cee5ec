import json
import re

import pytest
from lxml import html
from markdown_it import MarkdownIt

from flax_topicmt.errors import InputError
from flax_topicmt.experiments.table import Table


def test_markdown_shows_markup_as_text(hostile):
    source = Table([hostile, "n"], [[hostile, 1], ["a\nb", None]], [hostile]).render("markdown")
    page = html.fromstring(MarkdownIt("commonmark").enable("table").render(source))
    cells = page.xpath("//th | //td | //li")
    assert [cell.text or "" for cell in cells] == [hostile, "n", hostile, "1", "a b", "", hostile]
    assert not any(len(cell) for cell in cells)


def test_latex_shows_markup_as_text(hostile):
    source = Table(["a", "b"], [["[1cm]_#^~" + hostile, 1]], ["x\n\\input{y}"]).render("latex")
    (row,) = (line for line in source.splitlines() if "1cm" in line)
    assert row.strip().startswith("{[}")
    bare = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[*]\}", "", row)
    assert re.findall(r"[\\&%$#_{}^~<>|]", bare) == ["&", "\\", "\\"]
    assert source.splitlines()[-1].startswith("% x ")


def test_text_keeps_a_row_on_one_line_and_a_numeric_name_as_it_is():
    lines = Table(["name", "x"], [["007", 1.0], ["a\n\x1b[31mb", 2.346]]).render().splitlines()
    assert [line.split() for line in lines[2:]] == [["007", "1.00"], ["a", "[31mb", "2.35"]]


def test_json_keeps_full_precision(hostile):
    rendered = Table(["name", "x"], [[hostile, 1 / 3]]).render("json")
    assert json.loads(rendered) == [{"name": hostile, "x": 1 / 3}]


def test_a_table_may_have_no_rows():
    assert Table(["name"], []).render().split()[0] == "name"


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="latex"):
        Table(["name"], []).render("tex")
