"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|sh|toml|csv|json)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda x: x.name)
def test_the_examples_run(page, rhm_command, monkeypatch):
    if page.name != "own-network.md":  # whose code must reach a worker; starting one is slow
        monkeypatch.setattr("loky.cpu_count", lambda: 0)
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "sh":
            for line in code.splitlines():
                outcome = rhm_command(line.removeprefix("rhm ").split("#")[0])
                assert outcome.status == 0 and outcome.out, f"{line}\n{outcome.err}"
        elif language == "json":
            Path("grammar.json").write_text(code)
            assert rhm_command("predict --grammar grammar.json").status == 0
        else:
            Path(code.split()[1] if language == "toml" else "data.csv").write_text(code)


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                slugs = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
                slugs += [f"{x}-1" for x in slugs if slugs.count(x) > 1]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
