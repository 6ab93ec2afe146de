"""Build the self-contained app for this platform, smoke-test it, and write it as an archive.

This needs vqlive installed with the `bundle` extra.
"""

import json
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for the virtual microphone

from bundling.licenses import BundledFile, collect_notices, write_notices
from bundling.smoke_test import run_smoke_test
from vqlive import __version__
from vqlive.system.paths import get_resource_path

SCRIPTS_DIRECTORY = Path(__file__).absolute().parent
PLATFORM_NAMES = {"win32": "windows", "darwin": "macos", "linux": "linux"}
ARCHIVE_FORMATS = {"win32": "zip", "darwin": "gztar", "linux": "xztar"}
MAX_ARCHIVE_MB = 150


def render_icon(png_path: Path) -> None:
    """Render the SVG icon as a PNG, which PyInstaller converts to the platform's icon format."""
    reader = QImageReader(str(get_resource_path("icon.svg")))
    reader.setScaledSize(QSize(512, 512))
    if not reader.read().save(str(png_path)):
        raise click.ClickException(f"cannot render icon.svg to {png_path}: {reader.errorString()}")


def build_app(build_directory: Path) -> Path:
    """Run PyInstaller and add the licenses. Return the app's subdirectory of `build_directory`."""
    icon_path = build_directory / "vqlive.png"
    render_icon(icon_path)
    spec_path = SCRIPTS_DIRECTORY / "bundling" / "vqlive.spec"
    path_options = ("--workpath", build_directory / "build", "--distpath", build_directory)
    pyinstaller_command = (sys.executable, "-m", "PyInstaller", "--log-level=WARN", *path_options)
    file_list_path = build_directory / "files.json"
    spec_arguments = (spec_path, "--", icon_path, file_list_path)
    subprocess.run([*pyinstaller_command, *spec_arguments], cwd=build_directory, check=True)
    app_directory = build_directory / "vqlive"
    if sys.platform == "darwin":
        # The licenses go beside vqlive.app, since adding files to it would break its signature.
        shutil.rmtree(app_directory)
        app_directory.mkdir()
        shutil.move(build_directory / "vqlive.app", app_directory)
    elif sys.platform == "linux":
        shutil.copy(icon_path, app_directory)
    bundled_files = [BundledFile(*entry) for entry in json.loads(file_list_path.read_text())]
    write_notices(collect_notices(bundled_files), app_directory / "licences")
    return app_directory


def get_executable_directory(app_directory: Path) -> Path:
    if sys.platform == "darwin":
        return app_directory / "vqlive.app/Contents/MacOS"
    return app_directory


def write_archive(app_directory: Path, output_directory: Path) -> Path:
    name = f"vqlive-{__version__}-{PLATFORM_NAMES[sys.platform]}-{platform.machine().lower()}"
    archive_path = shutil.make_archive(
        str(output_directory.absolute() / name),
        ARCHIVE_FORMATS[sys.platform],
        root_dir=app_directory.parent,
        base_dir=app_directory.name,
    )
    return Path(archive_path)


@click.command(help=__doc__)
@click.option(
    "--out",
    "output_directory",
    type=Path,
    default=SCRIPTS_DIRECTORY.parent / "dist",
    help="The directory for the archive.",
)
def main(output_directory: Path) -> None:
    with tempfile.TemporaryDirectory() as build_directory:
        app_directory = build_app(Path(build_directory))
        home_directory = Path(build_directory, "home")
        home_directory.mkdir()
        run_smoke_test(get_executable_directory(app_directory), home_directory)
        archive_path = write_archive(app_directory, output_directory)
    size_mb = archive_path.stat().st_size / 1e6
    print(f"{archive_path}: {size_mb:.0f} MB")
    if size_mb > MAX_ARCHIVE_MB:
        raise click.ClickException(
            f"the archive's size of {size_mb:.1f} MB exceeds the maximum of {MAX_ARCHIVE_MB} MB"
        )


if __name__ == "__main__":
    main()
