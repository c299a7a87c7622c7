"""The manual's runbooks as a page, so that an alert can link to them at the daemon's own address."""

from functools import cache
from importlib.resources import files
from itertools import pairwise
from posixpath import normpath

from markdown_it import MarkdownIt
from markupsafe import Markup

from recallwatch.present.page.render import templates

_FIRST_SECTION = "## The model"


@cache
def render_runbooks() -> str:
    text = files("recallwatch.present.page").joinpath("runbooks.md").read_text(encoding="utf-8")
    parser = MarkdownIt("js-default")
    tokens = parser.parse(text[text.index(_FIRST_SECTION) :])
    for before, token in pairwise(tokens):
        if before.type == "heading_open":
            before.attrSet("id", token.content.lower().replace(" ", "-"))
        for link in token.children or ():
            # The manual's other pages are not served, so a link to one only names it.
            if link.type == "link_open" and not (target := str(link.attrs["href"])).startswith("#"):
                link.attrs = {"title": f"{normpath(f'docs/reference/{target}')} in the manual"}
    body = Markup(parser.renderer.render(tokens, parser.options, {}))
    return templates.get_template("runbooks.html").render(body=body, live=False, view=None, chosen=None)
