"""MkDocs hooks that bring the repository's files outside docs/ into the built manual.

The pages are written for the repository's own view, where a link may lead to any file. MkDocs sees
only docs/. So the README, the changelog and each file or folder that a page links to get a page of
their own, and the links are pointed at those pages.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
PAGES_AT_ROOT = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add a page for the README, for the changelog, and for each linked file outside docs/."""
    for name, uri in PAGES_AT_ROOT.items():
        files.append(File.generated(config, uri, abs_src_path=str(ROOT / name)))

    linked = set()
    for page in files.documentation_pages():
        for link in RELATIVE_LINK.findall(page.content_string):
            linked.add(_target(link, page))

    for path in sorted(linked):
        uri = _uri(path)
        # A link to nothing gets no page, so that MkDocs reports it.
        if uri.startswith("files/") and (ROOT / path).exists():
            unlisted = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, uri, content=_listing(path), inclusion=unlisted))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point a page's links at the places that their targets have in the built manual."""
    if page.file.src_uri.startswith("files/"):
        return markdown

    def relink(link: re.Match[str]) -> str:
        uri = _uri(_target(link[0], page.file))
        return posixpath.relpath(uri, posixpath.dirname(page.file.src_uri) or ".")

    return RELATIVE_LINK.sub(relink, markdown)


def _target(link: str, page: File) -> str:
    """The path from the repository's root that a link on a page leads to."""
    is_at_root = page.src_uri in PAGES_AT_ROOT.values()
    folder = "" if is_at_root else posixpath.dirname(f"docs/{page.src_uri}")
    return posixpath.normpath(posixpath.join(folder, link))


def _uri(path: str) -> str:
    """The place in the manual of a path from the repository's root."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return PAGES_AT_ROOT.get(path, f"files/{path}.md")


def _listing(path: str) -> str:
    """A page that shows a file as code, or every file in a folder."""
    target = ROOT / path
    sections = [f"# `{path}`"]
    for file in sorted(target.rglob("*")) if target.is_dir() else [target]:
        if file.is_dir() or "__pycache__" in file.parts:
            continue
        if file != target:
            sections.append(f"## `{file.relative_to(target)}`")
        language = file.suffix.removeprefix(".")
        sections.append(f"````{language}\n{file.read_text(encoding='utf-8')}````")
    return "\n\n".join(sections)
