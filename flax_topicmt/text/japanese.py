"""Japanese words and nouns, from MeCab with the IPA dictionary."""

import threading
from typing import Any

_local = threading.local()  # A MeCab tagger serves one thread.


def _tagger() -> Any:
    if not hasattr(_local, "tagger"):
        import fugashi
        import ipadic

        _local.tagger = fugashi.GenericTagger(f"{ipadic.MECAB_ARGS} -Owakati")
    return _local.tagger


def words(text: str) -> list[str]:
    # MeCab would stop at a NUL.
    return str(_tagger().parse(text.replace("\0", " "))).split()


def nouns(text: str) -> list[str]:
    """The common nouns: no names, numbers, pronouns or suffixes."""
    common = ("名詞,一般,", "名詞,サ変接続,")
    nodes = _tagger()(text.replace("\0", " "))
    return [node.surface for node in nodes if node.feature_raw.startswith(common)]
