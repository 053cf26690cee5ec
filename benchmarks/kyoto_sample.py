"""Writes long real sentences for both sides: an even sample of Kyoto, tokenised as in the paper.

python benchmarks/kyoto_sample.py KYOTO_FOLDER OUTPUT_FOLDER
"""

import sys
from itertools import islice
from pathlib import Path

from flax_topicmt.config import DataConfig, TextConfig
from flax_topicmt.corpus import read_split
from flax_topicmt.run import files
from flax_topicmt.text.tokenizers import Words

# In tokens, on either side. Shorter pairs are mostly titles and items of lists.
SHORTEST, LONGEST = 10, 50
# One pair in so many. Training's leaves over 30,000 distinct words a side.
STRIDES = {"train": 7, "dev": 8, "test": 1}
LANGUAGES = ("ja", "en")


def main(corpus: str, output: str) -> None:
    data = DataConfig(corpus="kyoto", path=corpus, source="ja", target="en")
    splitters = [Words(b"[]", TextConfig("words", lowercase=True), code) for code in LANGUAGES]
    with files.drafting(Path(output)) as draft:
        draft.mkdir()
        for split, stride in STRIDES.items():
            pairs = (
                [
                    words.normalize(text).split()
                    for words, text in zip(splitters, e[:2], strict=True)
                ]
                for e in islice(read_split(data, split), 0, None, stride)
            )
            kept = [pair for pair in pairs if all(SHORTEST <= len(x) <= LONGEST for x in pair)]
            for code, side in zip(LANGUAGES, zip(*kept, strict=True), strict=True):
                text = "".join(" ".join(tokens) + "\n" for tokens in side)
                (draft / f"{split}.{code}").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
