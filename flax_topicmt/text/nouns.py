"""Common nouns, for the mean of a document's nouns."""

from collections.abc import Callable

from flax_topicmt.errors import InputError
from flax_topicmt.text import japanese

# HanTa's models, and their tags for common nouns in STTS and in the BNC's C5.
_TAGGERS = {
    "de": ("morphmodel_ger.pgz", ("NN",)),
    "en": ("morphmodel_en.pgz", ("NN0", "NN1", "NN2")),
}


def noun_finder(language: str) -> Callable[[str], list[str]]:
    if language == "ja":
        return japanese.nouns
    if language not in _TAGGERS:
        raise InputError(f"doc_nouns tags ja, de and en, but not {language}. Use doc_mean.")
    import sacremoses
    from HanTa import HanoverTagger

    model, noun_tags = _TAGGERS[language]
    tagger, moses = HanoverTagger.HanoverTagger(model), sacremoses.MosesTokenizer(language)

    def nouns(text: str) -> list[str]:
        words = moses.tokenize(text, escape=False)
        tags = tagger.tag_sent(words, taglevel=0) if words else []
        return [word for word, tag in zip(words, tags, strict=True) if tag in noun_tags]

    return nouns
