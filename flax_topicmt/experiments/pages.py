"""Fills the templates of the self-contained HTML pages."""

from pathlib import Path

import jinja2

from flax_topicmt.errors import InputError


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("flax_topicmt.experiments"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template(template).render(values)


def page_path(name: str) -> Path:
    """Insists on .html, so that a slip of the hand cannot write a page over an input."""
    if not name.lower().endswith((".html", ".htm")):
        raise InputError(f"{name} is to be a web page. Give it a name that ends in .html.")
    return Path(name)


def write(path: Path, page: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")
