"""Run the manual's code, and renew the output and the pictures that it shows.

    python docs/refresh.py [PAGE ...]

A `text` block right after a Python block receives what that prints. A picture right after either
receives the last figure that it drew.
"""

import io
import re
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent
CELL = re.compile(
    r"^(?P<block>```python\n(?P<code>.*?)^```\n)"
    r"(?P<output>\n```text\n.*?^```\n)?"
    r"(?P<picture>\n!\[[^]]*\]\((?P<file>[^)]*)\))?",
    re.MULTILINE | re.DOTALL,
)


def refresh(page: Path) -> None:
    """Run a page's blocks in order, in one namespace."""
    namespace = {"__name__": "manual"}

    def run(cell: re.Match[str]) -> str:
        with redirect_stdout(io.StringIO()) as printed:
            exec(cell["code"], namespace)
        if cell["picture"]:
            plt.savefig(page.parent / cell["file"], dpi=80)
        plt.close("all")
        output = f"\n```text\n{printed.getvalue()}```\n" if cell["output"] else ""
        return cell["block"] + output + (cell["picture"] or "")

    page.write_text(CELL.sub(run, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    named = [Path(name).resolve() for name in sys.argv[1:]]
    with TemporaryDirectory() as folder, chdir(folder):
        for page in named or [DOCS.parent / "README.md", *DOCS.rglob("*.md")]:
            refresh(page)
