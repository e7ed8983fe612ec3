"""The Python examples in the README and the docs run, each page from top to bottom.

An example that needs the network or a server has `<!-- not run: the reason -->` on the line before it.
"""

import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

from maxent.config.settings import Settings
from maxent.features.function import FUNCTIONS
from maxent.solvers.solver import SOLVERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^(<!-- not run: .+ -->\n+)?```python\n((?s:.*?))^```$", re.MULTILINE)


def examples(page):
    """Each is padded, so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    return ["\n" * text.count("\n", 0, found.start(2)) + found[2] for found in EXAMPLE.finditer(text) if not found[1]]


@pytest.mark.usefixtures("forget_plugins")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    for folder in ("corpora", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    for example in examples(page):
        exec(compile(example, str(page), "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("page", "names"),
    [("features.md", FUNCTIONS), ("mathematics.md", SOLVERS), ("python.md", Settings.model_fields)],
)
def test_every_function_solver_and_keyword_is_documented(page, names):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert [name for name in names if f"`{name}`" not in text] == []
