import zipfile

import pytest

from flax_topicmt.text.facts import Facts

JA_EN = "ja", "en"


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("りんごを3個買った。", "I bought three apples."),
        ("２５歳で１,２００円", "1200 yen at twenty-five"),
        ("3万5千人と120万円", "35,000 people and 1.2 million yen"),
        ("4月21日の15時", "April 21st at 3 p.m."),
        ("平成5年に開業", "Opened in 1993"),
        ("天正10年（1582年）に没した。", "He died in 1582."),
        ("1305年-1358年", "1305-58"),
        ("三十人が20分待った。", "30 people waited for 20 minutes."),
        ("型番AB-12を使う", "use model ab - 12"),
        ("30代で2回", "Twice in her thirties"),
    ],
)
def test_a_right_translation_is_left_alone(source, translation):
    facts = Facts(source, ["7時に9人来た。"], JA_EN)
    assert facts.repair(translation) == translation
    assert facts.faults(translation) == ([], [])


@pytest.mark.parametrize(
    ("source", "similar", "wrong", "right"),
    [
        ("25 Nmで締める", "20 Nmで締める", "Tighten to 20 Nm", "Tighten to 25 Nm"),
        ("２５ Nmで締める", "", "Tighten to 28 Nm", "Tighten to 25 Nm"),
        ("1,500円です", "20円です", "It is 20 yen", "It is 1,500 yen"),
        ("M10を4本", "M8を6本", "6 M8 bolts", "4 M10 bolts"),
        ("5個と7箱", "3個と4箱", "4 boxes and 3 pieces", "7 boxes and 5 pieces"),
        ("5個買った", "3個買った", "Three were bought", "Five were bought"),
        ("6月22日", "3月21日", "On March 21st", "On June 22nd"),
        ("1992年（平成5年）", "1993年（平成5年）", "In 1993", "In 1992"),
        ("1個買った", "20個買った", "I bought 20", "I bought 1"),
    ],
)
def test_a_wrong_fact_gives_way_to_the_sources(source, similar, wrong, right):
    assert Facts(source, [similar], JA_EN).repair(wrong) == right


def test_a_conversion_is_flagged_but_not_altered():
    facts = Facts("Walk 5 miles.", [], ("en", "ja"))
    assert facts.repair("8キロ歩く。") == "8キロ歩く。"
    assert facts.faults("8キロ歩く。") == (["5"], [])


def test_minutes_are_no_hour():
    assert Facts("18日の2時半", [], JA_EN).faults("At 2:30 p.m.") == (["18"], [])


def test_a_similar_pairs_number_is_a_fault_where_the_source_has_none():
    facts = Facts("しっかり締める", ["20 Nmで締める"], JA_EN)
    assert facts.faults("Tighten to 20 Nm") == ([], ["20"])


def test_only_a_pair_that_differs_in_its_facts_alone_is_patched():
    facts = Facts("25 Nmで締める", [], JA_EN)
    assert facts.patch("20 Nmで締める", "Tighten to 20 Nm") == "Tighten to 25 Nm"
    assert facts.patch("20 Nmで緩める", "Loosen to 20 Nm") == ""
    assert facts.patch("20 Nmで締める", "Tighten it") == ""


def test_real_references_are_hardly_ever_altered_or_faulted(real_data):
    with zipfile.ZipFile(real_data / "tatoeba/jpn-eng.zip") as archive:
        rows = [line.split("\t") for line in archive.read("jpn.txt").decode().splitlines()]
    checks = [(Facts(ja, [], JA_EN), en) for en, ja, _ in rows if any(map(str.isdecimal, ja))]
    assert sum(facts.repair(en) != en for facts, en in checks) < 0.002 * len(checks)
    assert sum(any(facts.faults(en)) for facts, en in checks) < 0.025 * len(checks)
