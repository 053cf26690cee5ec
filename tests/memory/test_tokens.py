import pytest

from flax_topicmt.memory.tokens import digests, tokenise


@pytest.mark.parametrize(
    ("language", "text", "tokens"),
    [
        ("de", "Die STRAẞE, bitte!", "die strasse , bitte !"),
        ("fr", "Cafe\u0301\u00a0ﬁn", "café fin"),
        ("en", "hy\u00adphen\u2028x\ud83d", "hyphen x"),
        ("en", '<td>Is <a href="x">1 < 2</a></td><td>now?<br/></td>', "is 1 < 2 now ?"),
        ("ja", "<b>弁</b>を開ける", "弁 を 開ける"),
        ("hi", "यह किताब है।", "यह किताब है ।"),
        ("ko", "책을 읽는다.", "책을 읽는다 ."),
        ("zh-Hans", "我用Ｐython写。", "我 用 python 写 。"),
        ("th", "กินข้าว", "กิ น ข้ า ว"),
        ("JA_jp", "ﾎﾞﾙﾄを２５Ｎｍで締める。", "ボルト を 25 nm で 締める 。"),
        ("ja", "New York に\0行く", "new york に 行く"),
    ],
)
def test_tokens(language, text, tokens):
    assert tokenise(text, language) == tokens.split()


def test_spaced_japanese_has_the_words_of_raw_japanese():
    spaced = "弁 が 閉ま り  ま せ ん　で し た 。"
    assert tokenise(spaced, "ja") == tokenise("弁が閉まりませんでした。", "ja")


def test_digests_are_those_of_the_format():
    # What `printf valve | b2sum -l 64` prints.
    assert digests(["valve"]).tobytes().hex() == "079b076a48144980"
