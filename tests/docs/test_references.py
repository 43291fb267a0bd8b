"""What the pages name exists: commands, options, files and headings. This covers unrun examples."""

import re
import subprocess

import pytest

from docs import pages
from memindex.cli import commands

every_page = pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def options():
    """The options of each command."""
    return {
        name: {"--help"} | {word for p in command.params for word in p.opts + p.secondary_opts}
        for name in commands.list_commands(None)
        for command in [commands.get_command(None, name)]
    }


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


@every_page
def test_examples_parse(page):
    for block in pages.blocks(page):
        if block.language == "python":
            block.compiled(page)
        else:
            subprocess.run(["bash", "-n", "-c", block.code], check=True)


@every_page
def test_commands_and_options_exist(page, options):
    shell = [block.code for block in pages.blocks(page) if block.language == "sh"]
    shell = [re.sub(r"(?m)(^| )#.*", "", code.replace("\\\n", " ")) for code in shell]
    for code in shell + re.findall(r"`(memindex [^`]*)`", prose(page)):
        for name, rest in re.findall(r"(?<![\w./-])memindex ([a-z]+)([^\n|;&]*)", code):
            assert name in options, code
            assert set(re.findall(r"(?<!\S)--[a-z][\w-]*", rest)) <= options[name], code


@every_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(linked))
            slugs = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings}
            assert anchor in slugs, target


def test_the_table_of_commands_is_complete(options):
    table = prose(pages.ROOT / "docs" / "commands.md").split("\n\n")[1]
    first_cells = " ".join(row.split("|")[1] for row in table.splitlines())
    assert set(re.findall(r"`([a-z]+)", first_cells)) == set(options)


def test_the_readme_quotes_the_walk_throughs():
    """Those examples run only there, so the README's copies must not drift."""
    readme = pages.ROOT / "README.md"
    quoted = [b.code for b in pages.blocks(readme) if b.needs == "the walk-through's files"]
    outputs = re.findall(r"(?ms)^```text\n(.*?)^```$", readme.read_text())
    assert len(quoted) == len(outputs) == 4
    for text in quoted + outputs:
        assert text in (pages.ROOT / "docs" / "walkthroughs.md").read_text()
