"""Runs every listing in the README and in docs/, and checks the generated page and the links."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import cofactor as cf

HERE = Path(__file__).resolve().parent
ROOT, BUILD = HERE.parents[1], Path(cf.__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def listings(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def shell(command):
    done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == ("error:" in done.stdout), f"{command}\n{done.stdout}"
    return done.stdout


def run_console(text):
    """`cat` of a file that is not there makes it. `...` stands for any output."""
    for command, wanted in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", text, re.MULTILINE):
        if command.startswith("cat ") and not Path(command[4:]).exists():
            Path(command[4:]).write_text(wanted)
        got = shell(command)
        assert doctest.OutputChecker().check_output(wanted, got, FLAGS), f"{command}\n{got}"


def run_sh(text):
    for line in text.splitlines():
        words = shlex.split(line, comments=True)
        if words[0] == "make":
            # These are what runs the tests.
            line = f"make --dry-run --directory {ROOT} {shlex.join(words[1:])}"
        elif words[0].startswith("PYTHONPATH=build"):
            line = f"cd {ROOT} && {line.replace('=build', f'={BUILD}')}"
        elif "cuda" in words and not shutil.which("nvidia-smi"):
            line = line.replace("--target cuda", "--target cuda-sim" + " draws=10" * ("examples/hmc.cof" in words))
        assert "error:" not in shell(line)


def run_program(text):
    Path("listing.cof").write_text(text)
    assert "error:" not in shell("cofactor check listing.cof") if "def main" in text else dir(cf.loads(text))


def run_pycon(text, names):
    session = doctest.DocTestParser().get_doctest(text, names, "listing", None, 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(session, clear_globs=False).failed == 0
    names.update(session.globs)


def run_hosts(page, language):
    """The listings of a page fill the places `LISTING` of its host, which checks what they give."""
    parts = (HERE / "hosts" / f"{page.stem}.{language}.in").read_text().split("LISTING;")
    texts = [text for kind, text in listings(page) if kind == language]
    filled = "".join(part + re.sub(r"#include.*", "", text) for part, text in zip(parts, [*texts, ""], strict=True))
    Path(f"host.{language}").write_text(filled)
    compiler = "clang++-22 -std=c++20" if language == "cpp" else "clang-22 -std=c99"
    includes = f"-I{ROOT}/runtime/include -I{ROOT}/compiler/include -I{BUILD}/include"
    libraries = f"-L{BUILD}/lib -Wl,-rpath,{BUILD}/lib -lcofactor -lcofactor-runtime"
    shell("cofactor compile examples/kron.cof -o model.so")
    assert "error:" not in shell(f"{compiler} host.{language} {includes} {libraries} -o host && ./host")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With the files that listings take a reader to have."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}")
    Path("examples").symlink_to(ROOT / "examples")
    shutil.copy("examples/low_rank.cof", "model.cof")
    data = {"xs": np.ones((3, 4)), "d": np.ones(4), "u": np.ones((4, 1))}
    np.savez("data.npz", **data)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_listings(page, folder):
    names = {}
    runners = {"console": run_console, "sh": run_sh, "python": run_program, "pycon": lambda t: run_pycon(t, names)}
    for kind, text in listings(page):
        # `text` is a synopsis or a format, and runs nothing.
        if kind not in ("cpp", "c", "text"):
            runners[kind](text)
    for language in {"cpp", "c"} & {kind for kind, _ in listings(page)}:
        run_hosts(page, language)


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", re.sub(r"`[^`]*`", "", page.read_text())):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [title.replace("`", "").replace(" ", "-") for title in titles], (page, anchor)


def test_the_reference_is_up_to_date():
    assert shell(f"{BUILD}/tools/cofactor-builtin-tables reference -") == (ROOT / "docs/builtins.md").read_text()


@pytest.mark.parametrize("tool", ["cofactor", "cofactor-run"])
def test_help_names_every_option(tool):
    sources = "".join(path.read_text() for path in (ROOT / "tools" / tool).glob("*.cpp"))
    assert set(re.findall(r'"(--[\w-]+)"', sources)) <= set(
        re.findall(r"--[\w-]+", shell(f"{BUILD}/bin/{tool} --help"))
    )
