from collections import Counter
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus import Example, read_input, read_pairs, tmx
from flax_topicmt.corpus.files import File
from flax_topicmt.errors import InputError

DATA = DataConfig(source="en", target="fr")
piece = st.tuples(st.sampled_from(["", "bpt", "ept", "it", "ph", "hi"]), st.text("aé <&{%\u2028"))
piece = piece.filter(lambda piece: piece != ("ph", ""))


def unit(**segments):
    variants = (
        f'<tuv xml:lang="{code.replace("_", "-")}"><seg>{text}</seg></tuv>'
        for code, text in segments.items()
    )
    return f"<tu>{''.join(variants)}</tu>\n"


def save(folder, *units, prolog="", encoding="utf-8"):
    path = folder / "a.tmx"
    path.write_text(f"{prolog}<tmx><header/><body>\n{''.join(units)}</body></tmx>", encoding)
    return path


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(piece, max_size=6))
def test_inline_markup_leaves_the_text_that_it_stands_for(tmp_path_factory, pieces):
    markup = "".join(f"<{tag}>{escape(s)}</{tag}>" if tag else escape(s) for tag, s in pieces)
    path = save(tmp_path_factory.getbasetemp(), unit(en=f"({markup}<!-- note -->)", fr="oui"))
    text = "".join(text for _, text in pieces)
    assert list(read_pairs(path, DATA)) == [Example(f"({text})", "oui")]


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('Stop.<ph x="1" type="0"/>Close<ph/><ph/>it<ph/>.', "Stop. Close it."),
        ("<ph/>Page <ph/> of 9", "Page of 9"),
        ("弁を<ph/>閉じる", "弁を閉じる"),
        ('Press <bpt i="1"/>OK<ept i="1"/>.', "Press OK."),
        ('Copy <bpt i="1" type="bold">{}</bpt>all<ept i="1">{}</ept> <ph>{}</ph>', "Copy all {}"),
        (r"Use <bpt>{\b </bpt>oil<ept>}</ept> or <ut>{\f3 </ut>wax<ut>}</ut>.", "Use oil or wax."),
    ],
)
def test_a_tools_own_codes_neither_join_words_nor_become_text(tmp_path, segment, text):
    path = save(tmp_path, unit(en=segment, fr="oui"))
    assert list(read_pairs(path, DATA)) == [Example(text, "oui")]


@pytest.mark.parametrize("kind", ["x-Domain:MultiplePicklist", "Att::Domain", "domain"])
def test_labels_are_found_as_tools_name_them(tmp_path, kind):
    labelled = unit(en="yes", fr="oui").replace("<tu>", f'<tu><prop type="{kind}">law</prop>')
    assert [e.labels for e in read_pairs(save(tmp_path, labelled), DATA)] == [("law",)]


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("en", "fr", [("color", "couleur"), ("gray", "gris")]),
        ("en-GB", "fr-CA", [("colour", "couleur"), ("grey", "gris")]),
        ("en", "en-US", [("colour", "color"), ("grey", "gray")]),
        ("en-AU", "fr", []),
    ],
)
def test_regional_variants(tmp_path, source, target, expected):
    first = unit(eN_uS="color", en_GB="colour", fr="couleur")
    second = unit(FR_ca="gris", en_gb="grey", de="grau", en_us="gray")
    data = DataConfig(source=source, target=target)
    assert [e[:2] for e in read_pairs(save(tmp_path, first, second), data)] == expected


def test_a_unit_without_a_language_is_counted_but_keeps_its_place_in_input(tmp_path):
    path = save(tmp_path, unit(fr="non"), unit(en="no"), unit(en="yes", fr="oui"))
    left_out = Counter()
    assert list(read_pairs(path, DATA, left_out)) == [Example("yes", "oui")]
    assert left_out == {"a TMX unit without en": 1, "a TMX unit without fr": 1}
    assert [example.source for example in read_input(path, DATA)] == ["", "no", "yes"]
    with pytest.raises(InputError, match=r"no unit in ja\. Its languages are fr, en"):
        list(read_input(path, DataConfig(source="ja")))


@pytest.mark.parametrize("encoding", ["UTF-16", "Shift_JIS"])
def test_the_declared_encoding_is_used(tmp_path, encoding):
    prolog = f'<?xml version="1.0" encoding="{encoding}"?>'
    path = save(tmp_path, unit(en="table", fr="表"), prolog=prolog, encoding=encoding)
    assert list(read_pairs(path, DATA)) == [Example("table", "表")]


def test_a_namespace_and_the_old_language_attribute(tmp_path):
    path = save(tmp_path, unit(en="yes", fr="oui").replace("xml:lang", "lang"))
    path.write_text(path.read_text().replace("<tmx>", '<tmx xmlns="urn:tmx14">'))
    assert list(read_pairs(path, DATA)) == [Example("yes", "oui")]


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (unit(en="salt & pepper", fr="sel"), "line 3, column .* not well-formed"),
        (unit(en="a&nbsp;b", fr="sel"), "line 3, .*nbsp"),
        ('<tu tuid="x"><tuv lang="en"/><tuv lang="fr"/></tu>', r"unit 2 \(line 3, tuid 'x'\)"),
        pytest.param(unit(en="a" * 100_001, fr="b"), "unit 2 .* longer than", id="long"),
    ],
)
def test_a_broken_unit_is_named(tmp_path, broken, cause):
    with pytest.raises(InputError, match=rf"a\.tmx, .*{cause}"):
        list(read_pairs(save(tmp_path, unit(en="yes", fr="oui"), broken), DATA))


@pytest.mark.parametrize(
    "doctype",
    [
        '[<!ENTITY x SYSTEM "{folder}/private.txt">]',
        'SYSTEM "{folder}/private.dtd"',
        '[<!ENTITY % outer SYSTEM "{folder}/private.dtd"> %outer;]',
    ],
)
def test_entities_reach_no_file(tmp_path, doctype):
    (tmp_path / "private.txt").write_text("confidential")
    (tmp_path / "private.dtd").write_text('<!ENTITY x "confidential">')
    prolog = f"<!DOCTYPE tmx {doctype.format(folder=tmp_path.as_uri())}>"
    with pytest.raises(InputError, match="&x; is not expanded"):
        list(read_pairs(save(tmp_path, unit(en="&x;", fr="oui"), prolog=prolog), DATA))


def test_entities_that_multiply_are_never_expanded(tmp_path):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(6))
    prolog = f'<!DOCTYPE tmx [<!ENTITY e0 "text">{levels}]>'
    with pytest.raises(InputError, match="entity"):
        list(read_pairs(save(tmp_path, unit(en="&e6;", fr="oui"), prolog=prolog), DATA))


def test_other_xml_is_refused(tmp_path):
    (tmp_path / "a.tmx").write_text("<xliff/>")
    with pytest.raises(InputError, match="its root is <xliff>"):
        list(read_pairs(tmp_path / "a.tmx", DATA))


def test_the_tree_does_not_grow_with_the_file(tmp_path):
    def most_units_held(count):
        path = save(tmp_path, unit(en="yes " * 200, fr="oui") * count)
        return max(len(element.getparent()) for _, element in tmx._units(File(path)))

    assert most_units_held(3000) < 1.5 * most_units_held(300)


def test_the_compliance_kit(real_data):
    paths = sorted((real_data / "tmx").glob("*.tmx"))
    assert len(paths) == 13
    for path in paths:
        raw = path.read_bytes().replace(b"\0", b"")
        left_out = Counter()
        assert len(list(read_pairs(path, DATA, left_out))) + left_out.total() == raw.count(b"</tu>")
    # These five spell the same text in five encodings, with and without character references.
    english = DataConfig(source="en-US", target="en-GB")
    same = {tuple(read_pairs(real_data / f"tmx/ImportTest1{x}.tmx", english)) for x in "DEFGH"}
    assert [[e.source == e.target for e in examples] for examples in same] == [[True] * 3]
