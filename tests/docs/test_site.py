"""The manual as a site."""

import re
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort
from typer.main import get_command

import sweep
import sweep.estimators
from sweep.cli.commands import app

ROOT = Path(__file__).parents[2]
PUBLIC = {
    "api": {f"sweep.{name}" for name in (*sweep.__all__, "open", "list")},
    "estimators": {f"sweep.estimators.{name}" for name in sweep.estimators.__all__},
}


def build_site(folder, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        config = load_config("mkdocs.yml", site_dir=str(folder), **options)
        config.plugins.on_startup(command="build", dirty=False)
        build(config)
    return {page.stem: page.read_text() for page in folder.glob("*.html")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return build_site(tmp_path_factory.mktemp("site"))


def test_the_readme_lists_every_page_in_the_order_of_the_site():
    navigation = re.findall(r"(?m)^ {6}- (?:.*: )?([\w-]+)\.md$", (ROOT / "mkdocs.yml").read_text())
    table = re.findall(r"(?m)^\| \[.*?\]\(docs/([\w-]+)\.\w+\)", (ROOT / "README.md").read_text())
    assert table == [page for page in navigation if page not in (*PUBLIC, "commands", "studies", "changelog")]
    assert set(table) == {page.stem for page in (ROOT / "docs").iterdir() if page.suffix in (".md", ".ipynb")}


@pytest.mark.slow
def test_the_reference_has_every_public_name_with_its_docstring(site):
    for page, names in PUBLIC.items():
        entries = dict(re.findall(r'(?s)<h2 id="(sweep\.[\w.]+)"(.*?)(?=<h2 id=|<footer)', site[page]))
        assert set(entries) == names
        for name, entry in entries.items():
            assert re.search(r'class="doc doc-contents[^>]*>.*?<p>\w*', entry, re.S), f"{name} has no docstring"
            assert not re.search(r"\$[a-z]", entry), f"{name} shows a mark in place of its text"

    assert "<code>hubness_reduction</code>" in entries["sweep.estimators.ENNSampler"]
    assert site["api"].count("What is left out is worked out from the file") == 1  # said of twelve parameters


@pytest.mark.slow
def test_the_reference_has_every_command_with_its_options(site):
    entries = dict(re.findall(r'(?s)<h2 id="sweep-(\w+)"(.*?)(?=<h2 id=|<footer)', site["commands"]))
    commands = get_command(app).commands
    assert entries.keys() == commands.keys()
    for name, command in commands.items():
        shown = set(re.findall(r"--?[a-z][a-z-]*", entries[name]))
        for parameter in command.params:
            assert parameter.help, f"{parameter.name} of {name} has no help"
            assert parameter.param_type_name == "argument" or parameter.hidden or shown >= set(parameter.opts)


@pytest.mark.slow
def test_no_page_loads_anything_from_another_host(site):
    for name, html in site.items():
        assert not re.findall(r'<(?:script|link|img|iframe)[^>]*(?:src|href)="(?:https?:)?//[^"]*', html), name


@pytest.mark.slow
def test_the_site_finds_the_tables_lists_and_code_that_a_code_host_does(site):
    """The two dialects differ, above all in how far a list must be indented."""
    commonmark = MarkdownIt("commonmark").enable("table")
    for page in (ROOT / "docs").glob("*.md"):
        hosted = commonmark.render(page.read_text())
        built = site[page.stem].split('itemprop="articleBody"')[1].split("<footer>")[0]
        for tag in ("tr", "li", "ul", "ol", "pre"):
            counts = [len(re.findall(f"<{tag}[ >]", html)) for html in (hosted, built)]
            assert counts[0] == counts[1], f"<{tag}> in {page.name}"


@pytest.mark.slow
def test_a_broken_link_or_anchor_stops_the_build(tmp_path, caplog):
    docs = shutil.copytree(ROOT / "docs", tmp_path / "docs")
    broken = ["absent.md", "spec.md#absent", "#absent", "../src/absent.toml"]
    with (docs / "concepts.md").open("a") as page:
        page.write("\n" + " ".join(f"[link]({target})" for target in broken))
    with pytest.raises(Abort, match=f"{len(broken)} warnings"):
        build_site(tmp_path / "site", docs_dir=str(docs))
    assert sum("absent" in record.getMessage() for record in caplog.records) == len(broken)
