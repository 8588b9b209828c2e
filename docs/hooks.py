"""What MkDocs needs to build the site from pages that are also read in the repository."""

import html
import importlib
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_ROOT = Path(__file__).parents[1]
_CONTENT = (
    *("README.md", "CHANGELOG.md", "docs/*.md", "paper_figures/pictures/*.png", "examples/*.py"),
    *("CITATION.cff", "LICENSE", "docs/math.css", "validation/rhm_validation/references.bib"),
)
_PACKAGES = ("rhm_theory", "rhm_simulations", "rhm_validation")
_INTERFACE = """\
The names on this page are public, and keep working in later releases. Submodules are private.
Bad input raises `rhm_theory.InputError`, a `ValueError`. In signatures, `Array` is a NumPy array,
`PathLike` is a path or its text, and a `Source` is a `Model`, a `Family` or a grammar.
The guides import the three packages as `rhm`, `sim` and `validation`, and `rhm COMMAND --help`
gives a command's flags."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """The site has the layout of the repository, so that the same relative links work in both."""
    theme = [x for x in files if x.src_dir != config.docs_dir]
    paths = (x.relative_to(_ROOT).as_posix() for pattern in _CONTENT for x in _ROOT.glob(pattern))
    content = [File(x, str(_ROOT), config.site_dir, config.use_directory_urls) for x in paths]
    api = [File.generated(config, f"api/{x}.md", content=_api(x)) for x in _PACKAGES]
    return Files([*theme, *content, *api])


def on_page_markdown(markdown: str, **_: object) -> str:
    """Equations become MathML, which browsers set with no script."""
    return re.sub(r"(?ms)^```math\n(.*?)^```", lambda x: convert(x[1], display="block"), markdown)


def on_page_content(content: str, **_: object) -> str:
    """So does the inline mathematics, which the extension arithmatex has found outside code."""
    inline = r'(?s)<span class="arithmatex">\\\((.*?)\\\)</span>'
    return re.sub(inline, lambda x: convert(html.unescape(x[1])), content)


def _api(name: str) -> str:
    package = importlib.import_module(name)
    entries = (f"::: {name}.{x}" for x in sorted(package.__all__, key=str.lower))
    return "\n\n".join([f"# {name}", package.__doc__ or "", _INTERFACE, *entries])
