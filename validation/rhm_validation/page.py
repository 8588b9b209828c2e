"""The report as one HTML page, with its figures inside."""

import base64
import platform
from collections.abc import Mapping, Sequence
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape
from matplotlib.image import imread

from rhm_validation.checks import Check
from rhm_validation.claims import CLAIMS
from rhm_validation.plots.style import DPI
from rhm_validation.prose import number, settings_text

_PIXELS_PER_INCH = 135
"""One scale for every figure, so that text has the same size in all of them."""

_LIBRARIES = ("rhm-theory", "numpy", "scipy", "numba", "torch", "pandas", "matplotlib")
_SYMBOLS = {
    "n_c": "<i>n<sub>c</sub></i>",
    "m^L": "<i>m<sup>L</sup></i>",
    "r^s": "<i>r<sup>s</sup></i>",
    "r^L": "<i>r<sup>L</sup></i>",
    "^(1−L)": "<sup>1−<i>L</i></sup>",
    "^(L−1)": "<sup><i>L</i>−1</sup>",
    "P_max": "<i>P</i><sub>max</sub>",
    "P*": "<i>P</i>*",
    "^(−1/s)": "<sup>−1/<i>s</i></sup>",
    "^(s−1)": "<sup><i>s</i>−1</sup>",
    "^(−a/(1+a))": "<sup>−<i>a</i>/(1+<i>a</i>)</sup>",
}


def page(
    checks: Sequence[Check],
    settings: Mapping[str, Any],
    pictures: Path,
    *,
    subject: str | None,
    left_out: Mapping[str, str],
    standard: bool,
    command: str,
) -> str:
    """The HTML. `settings` has each check's by name, and `pictures` is the folder of their PNGs.

    `left_out` has the reason for each main check that was not run, and `standard` says whether the
    subject is an RHM with no empty places.
    """
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"number": number, "mathematics": _mathematics}
    template = resources.files("rhm_validation").joinpath("report.html").read_text("utf-8")
    return environment.from_string(template).render(
        checks=checks,
        claims=CLAIMS,
        settings={name: settings_text(each) for name, each in settings.items()},
        pictures={x.name: _picture(pictures / f"{x.name}.png") for x in checks},
        references=dict.fromkeys(text for x in checks for text in CLAIMS[x.name].references),
        versions={"Python": platform.python_version()}
        | {x: metadata.version(x) for x in _LIBRARIES},
        subject=subject,
        left_out=left_out,
        standard=standard,
        command=command,
    )


def _picture(file: Path) -> dict[str, Any]:
    width = round(imread(file).shape[1] / DPI * _PIXELS_PER_INCH)
    return {"png": base64.b64encode(file.read_bytes()).decode(), "width": width}


def _mathematics(text: str) -> Markup:
    html = str(escape(text))
    for plain, typeset in _SYMBOLS.items():
        html = html.replace(plain, typeset)
    return Markup(html)
