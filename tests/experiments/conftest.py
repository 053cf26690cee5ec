import json
import shutil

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
