import ast
import re
from importlib import import_module

import pytest

from authored import write
from documented import ROOT, page, python_blocks
from graded import grade, verdicts
from rlgrade.checks import Rule
from rlgrade.grading.assignment.settings import bundled

PAGES = sorted((ROOT / "docs").glob("*.md"))
MANUAL = "\n".join(page(path.name) for path in PAGES)
DOCUMENTED = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", MANUAL))))


@pytest.mark.parametrize("assignment", bundled(), ids=lambda assignment: assignment.name)
def test_bundled_checks_import_only_documented_names(assignment):
    for path in assignment.check_files:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("rlgrade") for alias in node.names)
            if isinstance(node, ast.ImportFrom) and node.module.startswith("rlgrade"):
                assert re.fullmatch(r"rlgrade\.checks(\.\w+)?", node.module)
                assert {alias.name for alias in node.names} - DOCUMENTED == set()


@pytest.mark.parametrize(
    "family", ["bandits", "chance", "deep", "experiments", "linear", "tabular"]
)
def test_every_rule_is_listed_and_has_its_own_help(family):
    module = import_module(f"rlgrade.checks.{family}")
    for name in module.__all__:
        if isinstance(rule := getattr(module, name), type) and issubclass(rule, Rule):
            assert f"`{name}`" in page("rules.md")
            assert rule.__doc__ and not rule.__doc__.startswith(f"{name}(")  # a dataclass's own


def test_the_function_that_authors_are_shown_works(tmp_path):
    settings = "title = 'Values'\n[questions.value]\npoints = 1"
    folder = write(tmp_path, assignment_toml=settings, checks_py=python_blocks("checks.md")[1])
    for result, expected in [("max(q)", "passed"), ("sum(q) / len(q)", "mean-instead-of-max")]:
        assert verdicts(grade(folder, [f"def value(q): return {result}"])) == {"value": expected}


def prose(path):
    return re.sub(r"(?s)```.*?```", "code", path.read_text(encoding="utf-8"))


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", [*ROOT.glob("*.md"), *PAGES], ids=lambda path: path.name)
def test_links_and_headings_lead_somewhere(path):
    text = prose(path)
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    assert not text.strip().splitlines()[-1].startswith("#")


def test_the_pages_that_the_source_cites_exist():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("graders/**/*.py"))
    assert set(re.findall(r"docs/(\w+\.md)", source)) <= {path.name for path in PAGES}
