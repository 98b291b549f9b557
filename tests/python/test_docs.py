"""Runs the examples of README.md and docs/, each page in an empty folder of its own.

A page's python and sh blocks run in order: the former share their variables, and the latter pass
on what they export and where they `cd`. Shell blocks that build or install are left out, since CI
has just done what they say. C blocks that are whole programs must compile.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from servers import INSTALLED

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.M | re.S)
INSTALLS = re.compile(
    r"^\s*(sudo |make\b|cmake |git clone |apt(-get)? |npm install |\S*scripts/|"
    r"(\S*python3? -m |uv )?\S*pip install )",
    re.M,
)
RUN_SHELL = """
def _run_shell(commands):
    import os, pathlib, subprocess, tempfile

    with tempfile.NamedTemporaryFile() as after:
        script = commands + '\\nenv -0 >"$0"'
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script, after.name], check=True)
        variables = pathlib.Path(after.name).read_text().split("\\0")[:-1]
    os.environ.clear()
    os.environ.update(variable.split("=", 1) for variable in variables)
    os.chdir(os.environ["PWD"])
"""


def blocks(page):
    found = BLOCK.finditer(page.read_text())
    return [(match[2], textwrap.dedent(match[3])) for match in found]


def script_of(page):
    parts = []
    for language, code in blocks(page):
        if language == "python":
            parts.append(code)
        elif language in ("sh", "bash") and not INSTALLS.search(code):
            parts.append(f"if __name__ == '__main__':\n    _run_shell({code!r})\n")
    return "\n".join([RUN_SHELL, *parts]) if parts else ""


def run_page(page, folder):
    """Returns the exit status and the output. Servers that the page left running are ended."""
    script, log, cwd = folder / "page.py", folder / "output", folder / "empty"
    script.write_text(script_of(page))
    cwd.mkdir()
    tools = [Path(sys.executable).parent, INSTALLED / "azurite/node_modules/.bin"]
    tools.append(INSTALLED / "python/bin")
    tools.append(ROOT / "python/hyperslab")  # the command of a build in the source tree
    env = os.environ | {"PATH": os.pathsep.join([*map(str, tools), os.environ["PATH"]])}
    if "PYTHONPATH" in env:
        env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, env["PYTHONPATH"].split(":")))
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, script],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        return process.wait(), log.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for language, code in blocks(page)
    if language == "c" and "int main(" in code
]


@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    status, output = run_page(page, tmp_path)
    assert status == 0, output


@pytest.mark.parametrize(
    "code", [*PROGRAMS, pytest.param((ROOT / "examples/read.c").read_text(), id="read.c")]
)
def test_c_programs_compile(code):
    command = [
        "cc",
        "-std=c11",
        "-Wall",
        "-Werror",
        "-fsyntax-only",
        f"-I{ROOT}/include",
        "-xc",
        "-",
    ]
    subprocess.run(command, input=code, text=True, check=True)


def test_links_between_pages_lead_somewhere():
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", BLOCK.sub("", page.read_text()))
        if not (page.parent / target).exists()
    ]
    assert broken == []


def test_the_runner_keeps_state_and_reports_a_failure(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```sh\nmake test\n```\n```python\nx = 'a'\n```\n```sh\nexport Y=b\n```\n"
        "```python\nimport os\nprint(x + os.environ['Y'])\n```\n```sh\nfalse\ntrue\n```\n"
    )
    status, output = run_page(page, tmp_path)
    assert status == 1
    assert "ab" in output.splitlines()
