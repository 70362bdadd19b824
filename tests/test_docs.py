"""The manual matches the code."""

import re
import runpy
from pathlib import Path

from afterword.config import Settings

ROOT = Path(__file__).parents[1]


def test_the_commands_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts/commands_page.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render_page"](), "Run scripts/commands_page.py"


def test_the_configuration_page_lists_every_setting_and_no_other():
    first_section = (ROOT / "docs/configuration.md").read_text(encoding="utf-8").partition("\n## ")[0]
    listed = re.findall(r"^\| `([a-z_]+)` \|", first_section, re.M)
    assert sorted(listed) == sorted(vars(Settings()))


def test_links_between_pages_resolve():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = {(page, link) for page in pages for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))}
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
