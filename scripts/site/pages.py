"""MkDocs hooks for what a code host shows by itself: the READMEs, the notebook, and files that a page links to."""

import json
import posixpath
import re
from html import escape
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parents[2]
LINK_TARGET = re.compile(r"(?<=\]\()[^)#\s]+")
# The page of each Markdown file outside docs/, by its path from docs/.
IN_NAVIGATION = {"../README.md": "index.md", "../studies/README.md": "studies.md", "../CHANGELOG.md": "changelog.md"}
OUTSIDE = IN_NAVIGATION | {
    f"../studies/{readme.parent.name}/README.md": f"study-{readme.parent.name}.md"
    for readme in ROOT.glob("studies/*/README.md")
}


def on_files(files, config):
    def add(path, content, **options):
        files.append(File.generated(config, path, content=content, **options))

    for source, page in OUTSIDE.items():
        inclusion = InclusionLevel.INCLUDED if source in IN_NAVIGATION else InclusionLevel.NOT_IN_NAV
        add(page, _as_if_in_docs(source), inclusion=inclusion)
    for notebook in [file for file in files if file.src_uri.endswith(".ipynb")]:
        add(notebook.src_uri.replace(".ipynb", ".md"), _notebook_page(notebook))

    targets = {link for page in files.documentation_pages() for link in LINK_TARGET.findall(page.content_string)}
    for target in sorted(targets - OUTSIDE.keys()):
        if target.startswith("../") and (ROOT / "docs" / target).exists():
            add(_page_of(target), _source_page(target.removeprefix("../")), inclusion=InclusionLevel.NOT_IN_NAV)


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri.startswith("files/"):
        return markdown
    markdown = LINK_TARGET.sub(lambda link: _page_of(link[0]), markdown)
    # On a code host, a pipe in a table needs a backslash even inside code. Here the backslash would show.
    return re.sub(r"(?m)^\|.*", lambda row: re.sub(r"`[^`]*`", _without_escaped_pipes, row[0]), markdown)


def _without_escaped_pipes(code):
    return code[0].replace("\\|", "|")


def _as_if_in_docs(source):
    def from_docs(link):
        target = link[0]
        return target if "://" in target else posixpath.relpath(f"docs/{posixpath.dirname(source)}/{target}", "docs")

    return LINK_TARGET.sub(from_docs, (ROOT / "docs" / source).read_text(encoding="utf-8"))


def _page_of(target):
    if target in OUTSIDE:
        return OUTSIDE[target]
    if target.startswith("../"):
        return f"files/{target.removeprefix('../').rstrip('/')}.md"
    return re.sub(r"^(\w+)\.ipynb$", r"\1.md", target)


def _source_page(name):
    """A file of the checkout, or the files of a folder, as code."""
    path = ROOT / name
    # A user's own files there, such as the TLS keys under cluster/, must not reach the site.
    shown = sorted(path.glob("*.toml")) if path.is_dir() else [path]
    parts = [f"# {name}"]
    for file in shown:
        if path.is_dir():
            parts.append(f"## {file.name}")
        parts.append(f"````{file.suffix[1:] or 'text'}\n{file.read_text(encoding='utf-8').rstrip()}\n````")
    return "\n\n".join(parts)


def _notebook_page(file):
    parts = []
    for cell in json.loads(file.content_string)["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            parts.append(source)
        else:
            parts += [f"```python\n{source}\n```", *map(_output_html, cell["outputs"])]
    title, _, body = "\n\n".join(parts).partition("\n")
    return f'{title}\n\n<a href="{file.src_uri}" download>Download this page as a notebook</a>\n{body}'


def _output_html(output):
    data = {kind: "".join(value) for kind, value in output.get("data", {}).items()}
    if output["output_type"] == "error":
        content = f"<pre>{escape(output['ename'])}: {escape(output['evalue'])}</pre>"
    elif "image/png" in data:
        content = f'<img alt="The figure that the code above draws" src="data:image/png;base64,{data["image/png"]}">'
    elif "text/html" in data:
        content = data["text/html"]
    else:
        content = f"<pre>{escape(data.get('text/plain') or ''.join(output['text']))}</pre>"
    return f'<div class="output {output.get("name", "")}">{content}</div>'
