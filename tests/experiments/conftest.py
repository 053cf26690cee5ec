import json
import shutil
from types import SimpleNamespace

import pytest

from flax_topicmt import cli

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def hostile():
    """Markup of every kind that our pages and tables are made of."""
    return (
        "</script><script>window.ran=1</script><img src=x onerror=window.ran=1><!-- "
        r"{{ 7*7 }} &amp; $\frac{a}$ \input{x} 5% | **b** [l](u) `c` " + "\"'"
    )


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a line for each string or JSON object, in a fresh working directory."""
    monkeypatch.chdir(tmp_path)

    def write(name, lines):
        texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        (tmp_path / name).write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")
        return name

    return write


@pytest.fixture
def topicmt(capsys):
    """Runs a command that must end with this status, and returns what it printed."""

    def topicmt(*arguments, status=0):
        found = cli.main(arguments)
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return topicmt


@pytest.fixture(scope="module")
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page(chromium):
    """A tab with empty storage. The test fails if it reports an error or asks for a resource."""
    problems = []
    with chromium.new_context(offline=True) as context:
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda sent: sent.is_navigation_request() or problems.append(sent.url))
        yield page
    assert not problems


@pytest.fixture
def run(synthetic_run, tmp_path):
    """A copy of the synthetic run."""
    return type(synthetic_run).open(shutil.copytree(synthetic_run.path, tmp_path / "run"))


@pytest.fixture
def decoded(monkeypatch):
    """Stands in for the search, and lists what it was asked for, line by line.

    Most beams hold a line's reference less one word for each member, and the likeliest holds "no".
    """
    from flax_topicmt.ensemble.pool import Candidate
    from flax_topicmt.ensemble.selection import rank
    from flax_topicmt.memory import Match
    from flax_topicmt.translator import Translation, Translator

    asked = []

    def translate_lines(self, lines, advance):
        for line in lines:
            source, target, *_ = line.example
            asked.append(SimpleNamespace(recipe=self.recipe, members=self.members, line=line))
            dropped = sum(1 + (member.direction == "rr") for member in self.members)
            pool = [Candidate(" ".join(target.split()[dropped:]) or source, (-2.0,) * 3)]
            pool += [Candidate("no", (-1.5,))] * (len(self.members) > 1)
            pool = rank(pool, self.recipe.select)
            similar = [Match(line.example, 0.5)] * bool(self.recipe.adapt.sets)
            yield Translation(source, pool[0].text, pool[0].votes, pool[0].votes / 4, pool, similar)

    monkeypatch.setattr(Translator, "translate_lines", translate_lines)
    return asked
