"""The docs' examples. A `python` or `sh` block must run as it stands; other blocks are not run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from symlab.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
}


def examples(path):
    return re.findall(
        r"^```(python|sh)\n(.*?)^```", path.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def run_command(line):
    """Run a line of shell. A plain symlab command runs in this process, which saves its start."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["symlab"] and not {"|", ">", "&&"} & set(words):
        assert not app(words[1:], standalone_mode=False), line
    else:
        subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", [name for name, path in PAGES.items() if examples(path)])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {}
    for language, text in examples(PAGES[page]):
        if language == "python":
            exec(text, namespace)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                run_command(line)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    def leads_somewhere(file, anchor):
        if not (path := PAGES[page].parent / file if file else PAGES[page]).exists():
            return False
        headings = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8"))
    assert [link for link in links if not leads_somewhere(*link)] == []
