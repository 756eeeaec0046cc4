"""The manual's `sh` and `python` blocks, the docstrings' examples and examples/ all run."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import hoplearn

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(hoplearn.__path__, "hoplearn.")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    if (samples := Path(__file__).parent / "samples" / f"{page.stem}.py").exists():
        runpy.run_path(str(samples))["write"](tmp_path)
    names = {"__name__": "manual"}
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                assert words[0] == "hoplearn", line
                outcome = cli(*words[1:])
                assert outcome.status == 0, f"{line}\n{outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "docs/quickstart-zh.md"], ids=lambda page: page.name
)
def test_an_overview_gives_the_commands_of_its_pages(page):
    rows = re.findall(r"\]\(([^)#]+).*\| `(hoplearn [^`]+)` \|", page.read_text("utf-8"))
    assert len(rows) > 5
    for target, command in rows:
        assert f"\n{command} " in (page.parent / target).read_text("utf-8"), command


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    modules = [importlib.import_module(name) for name in MODULES if not name.endswith("__main__")]
    results = [doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE) for module in modules]
    assert sum(result.attempted for result in results) > 30
    assert not any(result.failed for result in results)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.name)
def test_an_example_runs(script, request, tmp_path, monkeypatch, capsys):
    needs = {
        "dolphins": "dolphins/dolphins.gml",
        "malware_as_taught": "api-calls-oliveira/dynamic_api_call_sequence_per_malware_100_0_306.csv",
        "football_gcn": "football/football.gml",
    }.get(script.stem)
    arguments = [str(request.getfixturevalue("shared") / "data" / needs)] if needs else []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), *arguments])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in hoplearn.__all__ if not re.search(f"`{name}[`(]", reference)] == []
