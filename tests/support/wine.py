"""Installs a Windows Python under Wine, with vqlive's wheel and its test and bundle extras."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.files import ROOT

_CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
_INSTALL_DIRECTORY = _CACHE_DIRECTORY / "vqlive-tests" / "wine"
_WINE_PREFIX = _INSTALL_DIRECTORY / "prefix"
_SYSTEM32_DIRECTORY = _WINE_PREFIX / "drive_c" / "windows" / "system32"
_PYTHON_DIRECTORY = _INSTALL_DIRECTORY / "python"
_CONDA_DLL_DIRECTORY = _PYTHON_DIRECTORY / "Library" / "bin"
_STDLIB_DIRECTORY = _PYTHON_DIRECTORY / "Lib"
_SITE_PACKAGES_DIRECTORY = _STDLIB_DIRECTORY / "site-packages"
_UV_COMMAND = (sys.executable, "-m", "uv", "--quiet")
_SETUP_TIMEOUT_S = 900
_COLOR_MANAGEMENT_FUNCTIONS = (
    "CloseColorProfile",
    "GetColorProfileFromHandle",
    "OpenColorProfileW",
    "WcsCreateIccProfile",
)


def to_windows_path(path: Path) -> str:
    return "Z:" + str(path.absolute()).replace("/", "\\")


def run_python(*arguments: str) -> int:
    """Run the Windows Python, copy its output to stdout, and return its exit status."""
    with subprocess.Popen(
        ["wine", str(_PYTHON_DIRECTORY / "python.exe"), *arguments],
        stdin=subprocess.DEVNULL,
        # A pipe is the only kind of output handle that works for a Windows program under Wine.
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        while chunk := process.stdout.read1():
            os.write(sys.stdout.fileno(), chunk)
    return process.returncode


def prepare_environment() -> None:
    """Set Wine's environment variables, and install the checkout. This needs a display.

    Python and the dependencies are cached until this file or pyproject.toml changes.
    """
    os.environ |= {
        "WINEPREFIX": str(_WINE_PREFIX),
        "WINEDEBUG": "-all",
        "WINEPATH": to_windows_path(_CONDA_DLL_DIRECTORY),
        # Disable Wine's installer prompts, and its C++ runtime, which a fresh Windows lacks.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d;"
        "msvcp140,msvcp140_1=n;ucrtbase,mscms=n,b",
        "LANG": "C.UTF-8",
        "QT_QPA_PLATFORM": "windows",
    }
    cache_key_path = _INSTALL_DIRECTORY / "cache-key"
    cache_key = Path(__file__).read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    if not cache_key_path.exists() or cache_key_path.read_bytes() != cache_key:
        print(f"Installing a Windows Python in {_INSTALL_DIRECTORY}", file=sys.stderr)
        shutil.rmtree(_INSTALL_DIRECTORY, ignore_errors=True)
        _install_python()
        _create_wine_prefix()
        _compile_bytecode()
        cache_key_path.write_bytes(cache_key)
    _install_checkout()


def _run_setup_command(*command: object) -> None:
    subprocess.run(
        list(map(str, command)), stdin=subprocess.DEVNULL, check=True, timeout=_SETUP_TIMEOUT_S
    )


def _install_python() -> None:
    if not shutil.which("micromamba"):
        sys.exit("micromamba is not on PATH; it is needed to install conda-forge's Windows Python")
    channel_options = ("--platform", "win-64", "--channel", "conda-forge", "--override-channels")
    create_command = ("micromamba", "create", "-qy", "--prefix", _PYTHON_DIRECTORY)
    _run_setup_command(*create_command, *channel_options, "python=3.11", "icu")
    # Wine's paths are case-insensitive, so it could resolve Lib to lib.
    shutil.rmtree(_PYTHON_DIRECTORY / "lib", ignore_errors=True)
    # python.org's build has no C++ runtime.
    for dll_path in list(_PYTHON_DIRECTORY.rglob("msvcp140*.dll")):
        dll_path.unlink()
    install_command = (*_UV_COMMAND, "pip", "install", "--target", _SITE_PACKAGES_DIRECTORY)
    platform_options = ("--python-platform", "windows", "--python-version", "3.11")
    requirements = ("-r", ROOT / "pyproject.toml", "--extra", "test", "--extra", "bundle")
    _run_setup_command(*install_command, *platform_options, *requirements)


def _create_wine_prefix() -> None:
    """Create the prefix, and add the parts of Windows 10 that Wine 8 lacks."""
    _run_setup_command("wineboot", "--init")
    _run_setup_command("wine", "winecfg", "-v", "win10")
    _run_setup_command("wineserver", "--wait")
    # NumPy calls C runtime functions that Wine lacks. On Windows 10 this is a system library.
    shutil.move(_PYTHON_DIRECTORY / "ucrtbase.dll", _SYSTEM32_DIRECTORY / "ucrtbase.dll")
    # Qt imports icuuc.dll and mscms.dll. The color management stubs return 0, which is failure.
    _install_icu()
    _create_forwarder_dll(
        "mscms", dict.fromkeys(_COLOR_MANAGEMENT_FUNCTIONS, "kernel32.IsDebuggerPresent")
    )
    # Rust extensions, such as Hypothesis's, import ProcessPrng. SystemFunction036 is RtlGenRandom.
    _create_forwarder_dll("bcryptprimitives", {"ProcessPrng": "advapi32.SystemFunction036"})
    # Drive C is also a network share, as it is on Windows.
    shares_directory = _WINE_PREFIX / "dosdevices" / "unc" / "localhost"
    shares_directory.mkdir(parents=True)
    (shares_directory / "C$").symlink_to(_WINE_PREFIX / "drive_c")


def _install_icu() -> None:
    """Forward the ICU functions that Qt imports to conda-forge's ICU, whose names are versioned."""
    for dll_path in _CONDA_DLL_DIRECTORY.glob("icu[ud][ct][0-9]*.dll"):
        shutil.copy(dll_path, _SYSTEM32_DIRECTORY)
    (versioned_dll_path,) = _SYSTEM32_DIRECTORY.glob("icuuc[0-9]*.dll")
    version = versioned_dll_path.stem.removeprefix("icuuc")
    qt_core_bytes = (_SITE_PACKAGES_DIRECTORY / "PySide6" / "Qt6Core.dll").read_bytes()
    function_names = {name.decode() for name in re.findall(rb"ucnv_\w+", qt_core_bytes)}
    _create_forwarder_dll(
        "icuuc", {name: f"icuuc{version}.{name}_{version}" for name in function_names}
    )


def _create_forwarder_dll(dll_name: str, targets_by_export: dict[str, str]) -> None:
    """Create a system DLL with no code, whose exports forward to targets named DLL.FUNCTION."""
    definition_path = _INSTALL_DIRECTORY / f"{dll_name}.def"
    export_lines = [f"{export}={target}\n" for export, target in targets_by_export.items()]
    definition_path.write_text("EXPORTS\n" + "".join(export_lines))
    dll_path = _SYSTEM32_DIRECTORY / f"{dll_name}.dll"
    _run_setup_command("ld", "-mi386pep", "--shared", "--entry=0", "-o", dll_path, definition_path)


def _compile_bytecode() -> None:
    """Compile all packages, as pip would. Compiling SciPy during a test takes almost a minute."""
    options = ("-qq", "-j0", "-x", r"\\tests?\\")
    run_python("-m", "compileall", *options, to_windows_path(_STDLIB_DIRECTORY))


def _install_checkout() -> None:
    with tempfile.TemporaryDirectory() as build_directory:
        _run_setup_command(*_UV_COMMAND, "build", ROOT, "--out-dir", build_directory)
        (wheel_path,) = Path(build_directory).glob("*.whl")
        pip_arguments = ("-m", "pip", "--isolated", "install", "--no-warn-script-location")
        options = ("--quiet", "--no-index", "--no-deps", "--force-reinstall")
        exit_status = run_python(*pip_arguments, *options, to_windows_path(wheel_path))
        if exit_status:
            sys.exit(f"installing {wheel_path.name} under Wine failed with status {exit_status}")
