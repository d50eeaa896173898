"""Programs as their users start them, and the manual's examples."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

import a2ax
from a2ax.testing import Client

PACKAGE = Path(__file__).parent.parent
APP = """
import atexit, os, sys
import a2ax

def agent(run):
    print("a stray print")
    return f"{os.environ['API_KEY']} {os.environ.get('A2A_WORKER')} {sys.flags.optimize} {sys.argv[1:]}"

print("loading")
atexit.register(print, "cleaned up")
a2ax.serve(agent, description="Tests", skills=[a2ax.Skill("Look", tags=["eyes"])])
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("A2AX_HOME", str(tmp_path))
    monkeypatch.setenv("API_KEY", "key-1")
    Path("app.py").write_text(APP)


def python(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=120)


@contextmanager
def started(*words: str) -> Iterator[tuple[subprocess.Popen[str], Client]]:
    command = [sys.executable, *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert server.stdout
            url = next(line.split()[4] for line in server.stdout if line.startswith("Try: "))
            yield server, Client(url, os.getcwd())
        finally:
            server.kill()


@pytest.mark.parametrize("program", [["app.py"], ["-m", "app"]])
def test_a_program_serves_itself_with_its_options_and_variables(program: list[str]) -> None:
    with started("-O", *program, "--listen", "0") as (server, client):
        assert client.send("go").answer == "key-1 None 1 []"
        card = json.loads(python("-m", "a2ax", "card", client.url).stdout)
        assert (card["name"], card["description"], card["skills"][0]["tags"]) == ("app", "Tests", ["eyes"])

        server.send_signal(signal.SIGTERM)
        log, _ = server.communicate()
        assert server.returncode == 0
        assert "a stray print" in log and "cleaned up" in log


def test_a_script_keeps_its_tasks_however_it_is_started() -> None:
    with started("app.py", "--listen", "0") as (_, client):
        task = client.send("go")
    listen = ["--listen", client.url.removeprefix("http://")]
    Path("python3").symlink_to(sys.executable)
    shutil.copy("app.py", "other.py")

    by_command = ["-m", "a2ax", "serve", *listen, "--worker", "--inherit-env", "--", "./python3", "./app.py"]
    for words in (["-u", "app.py", *listen], by_command):
        with started(*words) as (_, client):
            assert client.wait(task) == task
    with started("other.py", *listen) as (_, client), pytest.raises(RuntimeError, match="task_not_found"):
        client.wait(task)


def test_a_wrong_flag_is_the_servers_to_refuse() -> None:
    ran = python("app.py", "--lissen", "0")
    assert ran.returncode == 2
    assert "--listen" in ran.stderr


def test_importing_a_program_serves_nothing() -> None:
    assert python("-c", "import app; print('imported')").stdout == "loading\nimported\ncleaned up\n"


def test_a_missing_binary_is_one_clear_line(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("A2AX_BINARY", "nowhere")
    ran = python("-m", "a2ax", "version")
    assert ran.returncode == 1
    assert ran.stderr == "cannot start a2ax: A2AX_BINARY is nowhere, which is not a file; correct it or unset it\n"


@pytest.mark.parametrize(("packages", "scripts"), [("env/lib/python3.10/site-packages", "env/bin"), ("to", "to/bin")])
def test_the_binary_that_came_with_the_package_comes_before_path(
    packages: str, scripts: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    shutil.copytree(Path(a2ax.__file__).parent, Path(packages, "a2ax"))
    own, other = Path(scripts, "a2ax").absolute(), Path("other/a2ax").absolute()
    for binary in (own, other):
        binary.parent.mkdir()
        binary.touch(0o755)
    monkeypatch.delenv("A2AX_BINARY")
    monkeypatch.setenv("PYTHONPATH", packages)
    monkeypatch.setenv("PATH", str(other.parent))

    assert python("-c", "import a2ax; print(a2ax.find_binary())").stdout == f"{own}\n"
    own.unlink()
    assert python("-c", "import a2ax; print(a2ax.find_binary())").stdout == f"{other}\n"


def test_the_manuals_examples_have_types_and_pass_their_tests() -> None:
    examples = re.findall(r"```python\n(.*?)```", (PACKAGE / "../../docs/python.md").read_text(), re.DOTALL)
    for example in examples:
        Path(example.splitlines()[0].removeprefix("# ")).write_text(example)
    assert (PACKAGE / "../../examples/python/shout.py").read_text() in examples[0]
    assert examples[0] in (PACKAGE / "README.md").read_text()

    typed = python("-m", "mypy", "--strict", "--python-version", "3.10", ".")
    assert typed.returncode == 0, typed.stdout
    tested = python("-m", "pytest")
    assert tested.returncode == 0, tested.stdout
