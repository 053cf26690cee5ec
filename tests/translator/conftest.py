import zlib

import pytest

from flax_topicmt.ensemble.decoder import Decoder, Hypothesis
from flax_topicmt.run import Run


@pytest.fixture(scope="session")
def weights(synthetic_run):
    return {member: synthetic_run.params(member) for member in synthetic_run.members}


class Script:
    """Stands in for the search, so that what surrounds it is tested without compiling."""

    def __init__(self, run):
        self.run, self.calls = run, []

    def answer(self, job):
        """A beam's texts. By default one made-up word, which depends on the source alone."""
        code = zlib.crc32(repr(list(job.sentence.source)).encode())
        return ["".join("abcdefghij"[int(digit)] for digit in str(code))]

    def decode(self, members, jobs):
        self.calls.append(len(jobs))
        return [[self._beam(job)] * len(members) for job in jobs]

    def _beam(self, job):
        beam = map(self.run.target.encode, self.answer(job))
        return [
            Hypothesis(ids, [0] * len(ids), -1.0 - rank, False) for rank, ids in enumerate(beam)
        ]


@pytest.fixture
def script(synthetic_run, weights, monkeypatch):
    script = Script(synthetic_run)
    monkeypatch.setattr(Decoder, "decode", lambda self, jobs, *_: script.decode(self.members, jobs))
    monkeypatch.setattr(Run, "params", lambda self, member, step: weights[member])
    return script
