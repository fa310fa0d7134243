"""Builds the site from the top of a checkout, so that the pages' links work both there and in the repository."""

import re

from sphinx.application import Sphinx

project = html_title = "sb3-fruitbot"
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/*.rst", "benchmarks/README.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinxarg.ext"]
# A docstring's link to a name that the reference lacks is a broken link too.
nitpicky = True
html_theme = "furo"
html_extra_path = ["index.html"]
html_show_copyright = False
# It would turn the two dashes of a flag into one.
smartquotes = False
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
autodoc_preserve_defaults = True


def add_menu(app: Sphinx, page: str, source: list[str]) -> None:
    """The menu has the pages that the README lists, in its order."""
    if page == root_doc:
        pages = re.findall(r"\]\(([\w/]+\.(?:md|rst))\)", source[0].partition("## Documentation")[2])
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *pages, "```"])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_menu)
