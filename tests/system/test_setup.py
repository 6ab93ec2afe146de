"""The choice of a Python interpreter by `scripts/setup.sh` and `scripts/setup.cmd`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.files import ROOT

pytestmark = [pytest.mark.os_specific, pytest.mark.slow]
IS_WINDOWS = sys.platform == "win32"
DEFAULT_COMMAND = "py" if IS_WINDOWS else "python3"
FALLBACK_COMMAND = "python" if IS_WINDOWS else "python3.12"

# A stub of a Python command. It creates a real venv, and records the name of the command there.
PYTHON_STUB = """
import os, pathlib, sys, venv
if "venv" in sys.argv:
    venv.main(["--without-pip", *sys.argv[sys.argv.index("venv") + 1 :]])
    pathlib.Path(sys.argv[-1], "command").write_text(os.environ["COMMAND"])
"""
PIP_STUB = """
import os, pathlib, sys
command = pathlib.Path(sys.prefix, "command").read_text()
sys.exit(command != os.environ["COMMAND_WITH_WHEEL"])
"""


@pytest.fixture
def checkout(tmp_path):
    """A checkout with only the setup scripts, beside two Python commands and a stub of pip."""
    checkout = tmp_path / "a checkout"
    (checkout / "scripts").mkdir(parents=True)
    for path in ("pyproject.toml", "scripts/setup.sh", "scripts/setup.cmd"):
        shutil.copy(ROOT / path, checkout / path)
    (tmp_path / "pip.py").write_text(PIP_STUB)
    stub_path = tmp_path / "python_stub.py"
    stub_path.write_text(PYTHON_STUB)
    for command in (DEFAULT_COMMAND, FALLBACK_COMMAND):
        invocation = f'"{sys.executable}" "{stub_path}"'
        if IS_WINDOWS:
            (tmp_path / f"{command}.bat").write_text(f"@set COMMAND={command}\n@{invocation} %*\n")
        else:
            (tmp_path / command).write_text(f'#!/bin/sh\nCOMMAND={command} {invocation} "$@"\n')
            (tmp_path / command).chmod(0o755)
    if not IS_WINDOWS:
        for tool in ("bash", "cmp", "cp", "dirname", "grep", "mktemp", "rm", "sort"):
            (tmp_path / tool).symlink_to(shutil.which(tool))
    return checkout


def run_setup(checkout, command_with_wheel):
    """Run the setup script. pip succeeds only in a venv that `command_with_wheel` created."""
    if IS_WINDOWS:
        command = [os.environ["COMSPEC"], "/c", Path("scripts/setup.cmd")]
    else:
        command = ["bash", "-euo", "pipefail", "-c", "source scripts/setup.sh; install_project"]
    environment = os.environ | dict.fromkeys(("PATH", "PYTHONPATH"), str(checkout.parent))
    environment["COMMAND_WITH_WHEEL"] = command_with_wheel
    return subprocess.run(
        command, cwd=checkout, env=environment, capture_output=True, text=True, timeout=120
    )


def test_setup_prefers_default_python_and_replaces_venv_without_wheel(checkout):
    for expected_command in (DEFAULT_COMMAND, FALLBACK_COMMAND):
        result = run_setup(checkout, expected_command)
        assert result.returncode == 0, result.stderr
        assert (checkout / ".venv/command").read_text() == expected_command
        (installed_pyproject,) = checkout.glob(".venv/installed*")
        installed_pyproject.unlink()


def test_setup_keeps_usable_venv(checkout):
    run_setup(checkout, DEFAULT_COMMAND)
    (installed_pyproject,) = checkout.glob(".venv/installed*")
    renamed_path = installed_pyproject.rename(checkout / ".venv/renamed")
    assert run_setup(checkout, DEFAULT_COMMAND).returncode == 0
    assert renamed_path.exists()


def test_setup_fails_without_deleting_venv_if_no_python_has_wheel(checkout):
    user_file = checkout / ".venv/notes.txt"
    user_file.parent.mkdir()
    user_file.touch()
    result = run_setup(checkout, "none")
    assert result.returncode == 2
    assert "a Python that has an onnxruntime wheel" in result.stderr
    assert user_file.exists()
