"""sacreBLEU's TER edit count, with the trial shifts measured by rapidfuzz.

sacreBLEU spends nearly all of its time on the edit distance of each trial shift, in Python and
within a beam around the diagonal. Wherever the beam provably holds a best path, the plain
Levenshtein distance is the same number.
"""

from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import lib_ter


def edits(hypothesis: list[str], reference: list[str]) -> int:
    """The shifts, insertions, deletions and substitutions that turn one into the other."""
    if not reference:
        return len(hypothesis)
    in_beam = lib_ter.BeamEditDistance(reference)
    # A path of cost d strays at most (d + the difference in length) / 2 + 1 from the diagonal.
    surely_in_beam = 2 * (lib_ter._BEAM_WIDTH - 2) - abs(len(hypothesis) - len(reference))

    def distance(words: list[str]) -> tuple[int, str]:
        # Only the unshifted hypothesis needs its trace of edits.
        if words is not hypothesis:
            exact = Levenshtein.distance(words, reference)
            if exact <= surely_in_beam:
                return exact, ""
        return in_beam(words)

    shifts = trials = 0
    while True:
        gain, shifted, trials = lib_ter._shift(hypothesis, reference, distance, trials)
        if gain <= 0 or trials >= lib_ter._MAX_SHIFT_CANDIDATES:
            return shifts + in_beam(hypothesis)[0]
        hypothesis = shifted
        shifts += 1
