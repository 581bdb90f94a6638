"""`requires` in assignment.toml: checked before any grading, and installed for students."""

import subprocess
import sys
from importlib.metadata import version
from io import BytesIO
from zipfile import ZipFile

import pytest

from rlgrade.classroom.platforms.packages import Package
from rlgrade.classroom.platforms.plan import CONTAINERS, Plan
from rlgrade.cli import main
from rlgrade.errors import UsageError
from rlgrade.grading import remote
from rlgrade.grading.assignment import requirements
from rlgrade.grading.assignment.basis import digests
from rlgrade.grading.assignment.settings import load
from rlgrade.selfcheck import installation
from small_assignment import FILES, RIGHT, notebook, write_assignment

COMMANDS = [
    "grade lab ada.ipynb --out out",
    "verify lab",
    "check ada.ipynb --assignment lab",
    "handout lab --out out",
    "demo lab --out out",
    "calibrate lab",
    "package lab --for vpl --out out",
]


@pytest.fixture
def requiring(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = write_assignment(tmp_path / "lab")
    (tmp_path / "ada.ipynb").write_text(notebook(RIGHT), encoding="utf-8")

    def write(*requires):
        text = f"requires = {list(requires)}\n{FILES['assignment.toml']}"
        (folder / "assignment.toml").write_text(text, encoding="utf-8")
        return load(folder)

    return write


@pytest.fixture
def versions(monkeypatch):
    """What is taken to be installed."""
    found = {}
    monkeypatch.setattr(requirements, "installed", found.get)
    return found


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_stops_at_once_and_says_what_to_run(requiring, tmp_path, capsys, command):
    requiring("numpy<1", "no-such-package", "scipy>=1", 'absent; python_version < "3"')
    assert main(command.split()) == 2
    said = capsys.readouterr().err
    assert f"numpy<1, but version {version('numpy')} is installed" in said
    assert "no-such-package, which is not installed" in said
    assert " 'numpy<1' no-such-package\n" in said
    assert not (tmp_path / "out").exists()


def test_a_requirement_that_pip_would_not_take_is_refused(requiring):
    with pytest.raises(UsageError, match=r"line 1: 'torch 2\.2' is not a requirement"):
        requiring("torch 2.2")


def test_torch_widens_the_limits_that_are_not_set(requiring):
    limits, plain = requiring("Torch>=2").settings.limits, requiring().settings.limits
    assert limits.statement_seconds == plain.statement_seconds == 1
    assert limits.submission_seconds > plain.submission_seconds


def test_another_version_makes_marks_outdated(requiring, versions):
    assignment = requiring("torch")
    before = digests(assignment, None)["grader"]
    versions["torch"] = "2.9.0"
    assert digests(assignment, None)["grader"] != before


def test_a_cluster_worker_needs_the_same_release_in_any_build(versions):
    versions["torch"] = "2.9.0+cpu"
    wanted = remote.software(["torch>=2"])
    versions["torch"] = "2.9.0+cu128"
    assert remote.differences(wanted) == ""
    del versions["torch"]
    assert remote.differences(wanted).startswith("torch is missing, not 2.9.0; run there: ")


@pytest.fixture
def installers(monkeypatch, versions):
    """uv is there but fails, and pip succeeds."""
    calls = []

    def run(command, **_):
        calls.append(" ".join(command).replace(sys.executable, "python"))
        if "--python" not in command:
            versions.update(dict.fromkeys(requirements.names(command[4:]), "2.9"))
        return subprocess.CompletedProcess(command, "--python" in command, "", "")

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(requirements.shutil, "which", lambda name: name)
    monkeypatch.setattr(requirements, "find_spec", lambda name: name)
    monkeypatch.setattr(sys, "platform", "linux")
    return calls


def test_the_first_cell_asks_for_the_cpu_build_and_only_once(requiring, installers):
    for _ in range(2):
        installation.install_requirements(requiring("torch>=2"))
    assert installers == [
        "uv pip install --python python --torch-backend cpu torch>=2",
        "python -m pip install torch>=2",
    ]


def test_without_uv_the_cpu_build_still_comes_first(requiring, installers, monkeypatch):
    monkeypatch.setattr(requirements.shutil, "which", lambda name: None)
    with pytest.raises(UsageError, match=r"(?s)install 'uv>=0.8'.* cpu torch\nor, .* GPU"):
        requiring("torch").require_packages()
    installation.install_requirements(requiring("torch"))
    assert installers == [
        "python -m pip install uv>=0.8",
        "python -m uv pip install --python python --torch-backend cpu torch",
        "python -m pip install torch",
    ]


def test_the_first_cell_leaves_an_installed_torch_alone(requiring, installers, versions):
    versions["torch"] = "1.13+cu117"
    with pytest.raises(UsageError, match=r"needs torch>=2, but version 1\.13"):
        installation.install_requirements(requiring("torch>=2", "pandas"))
    assert installers[-1] == "python -m pip install pandas"


@pytest.mark.skipif(sys.platform != "linux", reason="platforms run Linux")
def test_a_package_asks_for_the_cpu_build_of_this_release(requiring, versions, tmp_path):
    """The stand-in for Python and uv notes its calls. As uv it fails, and pip takes over."""
    versions["torch"] = "2.9.0+cpu"
    with ZipFile(wheel := BytesIO(), "w") as archive:
        archive.writestr("a.dist-info/METADATA", "")
    plan = Plan("vpl", [], 0, CONTAINERS["vpl"])
    script = Package(plan, requiring("torch>=2", "pandas"), wheel.getvalue()).setup_script()
    python = tmp_path / "python{}.{}".format(*sys.version_info)
    python.write_text(
        """#!/bin/bash
echo "$*" >>calls
case "$*" in
  *--target*) mkdir -p "$6/bin"; cp "$0" "$6/bin/uv" ;;
  "-m venv"*) mkdir -p "$3"/{bin,lib/python3/site-packages/{scipy,matplotlib}}
    cp "$0" "$3/bin/python" ;;
  "pip install"*) exit 1 ;;
esac""",
        encoding="utf-8",
    )
    python.chmod(0o755)
    variables = {"PATH": f"{tmp_path}:/usr/bin:/bin", "RLGRADE_ROOT": str(tmp_path)}
    subprocess.run(["bash", "-c", script], env=variables, check=True)
    calls = (tmp_path / "calls").read_text(encoding="utf-8").splitlines()
    by_uv, by_pip = (call for call in calls if "torch" in call)
    assert "--torch-backend cpu torch>=2 torch==2.9.0;" in by_uv
    assert "torch>=2 pandas torch==2.9.0;" in by_pip
