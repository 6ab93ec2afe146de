"""Writes the notices of everything that the app bundles."""

import platform
import re
import shutil
import sys
import sysconfig
import tomllib
from dataclasses import dataclass, field
from importlib.metadata import Distribution, distribution, packages_distributions
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from bundling.debian import find_debian_packages

_TEXT_DIRECTORY = Path(__file__).with_name("license_texts")
_NOTICE_TABLE = tomllib.loads(Path(__file__).with_name("notices.toml").read_text("utf-8"))
_LICENSE_FILE_PATTERN = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_PYTHON_LIBRARY_PATTERN = r"python3\d*|Python"
_README_HEADER = """\
vqlive's own code is under the MIT license. The app also includes the software below, whose license
texts are in the subdirectories here.

Some of it is under the GPL, notably x264 and x265, to which FFmpeg is linked. Whoever distributes
the app must comply with the GPL, which includes providing the corresponding source code. The shared
libraries that are under the LGPL, such as Qt, are separate files that you may replace.
"""


class BundledFile(NamedTuple):
    """An entry of a PyInstaller table of contents."""

    destination: str
    source: str
    typecode: str


@dataclass
class Notice:
    """The terms of one component.

    Attributes:
        text_paths: The license files to copy, by their path in the component's subdirectory.
        library_paths: The component's native libraries, relative to the app's library directory.
    """

    name: str
    version: str
    license: str
    source: str
    text_paths: dict[str, Path]
    library_paths: list[str] = field(default_factory=list)
    note: str = ""


class MissingNoticeError(Exception):
    """A bundled package or native library has no notice."""


def collect_notices(bundled_files: list[BundledFile]) -> list[Notice]:
    """Return a notice for each component in `bundled_files`.

    Raises:
        MissingNoticeError: If a package has no license file, or a native library has no notice.
    """
    # An extension module is part of its package. Any other binary needs to be accounted for.
    sources_by_library = {
        Path(file.destination).as_posix(): Path(file.source)
        for file in bundled_files
        if file.typecode == "BINARY"
    }
    notices = _create_debian_notices(sources_by_library)
    other_libraries = sorted(sources_by_library.keys() - _get_covered_libraries(notices))
    notices.append(_create_python_notice(other_libraries))
    for package in _find_bundled_packages(bundled_files):
        notices.append(_create_package_notice(package, other_libraries))
    notices += _create_library_notices(other_libraries)
    uncovered_libraries = sorted(sources_by_library.keys() - _get_covered_libraries(notices))
    if uncovered_libraries:
        raise MissingNoticeError(
            f"notices.toml has no entry for these libraries: {', '.join(uncovered_libraries)}"
        )
    return sorted(notices, key=lambda notice: notice.name.casefold())


def write_notices(notices: list[Notice], output_directory: Path) -> None:
    """Write a subdirectory of license texts for each notice, and a README that lists them."""
    output_directory.mkdir()
    for notice in notices:
        for relative_path, text_path in notice.text_paths.items():
            destination = output_directory / notice.name / relative_path
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text_path, destination)
    readme = "\n".join([_README_HEADER, *map(_format_notice, notices)])
    (output_directory / "README.txt").write_text(readme, "utf-8")


def _format_notice(notice: Notice) -> str:
    values_by_label = {
        "License": notice.license,
        "Source": notice.source,
        "Files": ", ".join(notice.library_paths),
        "Note": notice.note,
    }
    lines = [f"  {label}: {value}\n" for label, value in values_by_label.items() if value]
    return f"{notice.name} {notice.version}".rstrip() + "\n" + "".join(lines)


def _get_covered_libraries(notices: list[Notice]) -> set[str]:
    return {path for notice in notices for path in notice.library_paths}


def _match_libraries(name_pattern: str, library_paths: list[str]) -> list[str]:
    """Return the paths whose file name matches `name_pattern`, as notices.toml defines it."""
    path_pattern = re.compile(rf"(^|/)(lib)?({name_pattern})([-._][^/]*)?$")
    return list(filter(path_pattern.search, library_paths))


def _get_text_paths(text_names: list[str]) -> dict[str, Path]:
    return {name: _TEXT_DIRECTORY / name for name in text_names}


def _create_debian_notices(sources_by_library: dict[str, Path]) -> list[Notice]:
    notices = []
    for package in find_debian_packages(list(sources_by_library.values())):
        notice = Notice(
            name=package.name,
            version=package.version,
            license='see the file "copyright"',
            source=package.source_url,
            text_paths={path.name: path for path in package.list_license_files()},
            library_paths=[
                library for library, source in sources_by_library.items() if source in package.paths
            ],
        )
        notices.append(notice)
    return notices


def _create_python_notice(library_paths: list[str]) -> Notice:
    version = platform.python_version()
    text_paths = _get_text_paths(["Expat", "mpdecimal"])  # compiled into the standard library
    for directory in (sysconfig.get_path("stdlib"), sys.base_prefix):
        text_paths |= {path.name: path for path in Path(directory).glob("LICENSE*.txt")}
    return Notice(
        name="Python",
        version=version,
        license="PSF-2.0",
        source=f"https://www.python.org/ftp/python/{version}/",
        text_paths=text_paths,
        library_paths=_match_libraries(_PYTHON_LIBRARY_PATTERN, library_paths),
        note="The third-party code in it is listed at https://docs.python.org/3/license.html",
    )


def _find_bundled_packages(bundled_files: list[BundledFile]) -> list[Distribution]:
    """Return the installed packages that provide a top-level module in `bundled_files`."""
    module_names = {Path(file.destination).parts[0].partition(".")[0] for file in bundled_files}
    package_names = {"pyinstaller"}  # the executables are its bootloader
    for module_name, provider_names in packages_distributions().items():
        if module_name in module_names:
            package_names.update(map(canonicalize_name, provider_names))
    return [distribution(name) for name in package_names]


def _create_package_notice(package: Distribution, library_paths: list[str]) -> Notice:
    name = canonicalize_name(package.name)
    entry: dict[str, Any] = _NOTICE_TABLE["packages"].get(name, {})
    package_paths = {file.as_posix(): Path(file.locate()) for file in package.files or ()}
    text_paths = _get_text_paths(entry.get("texts", []))
    for relative_path, path in package_paths.items():
        if _LICENSE_FILE_PATTERN.search(path.name) and path.suffix not in (".py", ".pyc"):
            text_paths[relative_path] = path
    if not text_paths:
        raise MissingNoticeError(f"the package {name} has no license file, nor any in notices.toml")
    own_libraries = [path for path in library_paths if path in package_paths]
    source = entry.get("source", "https://pypi.org/project/{name}/{version}/#files")
    return Notice(
        name=name,
        version=package.version,
        license=package.metadata.get("License-Expression", "see its subdirectory"),
        source=source.format(name=name, version=package.version),
        text_paths=text_paths,
        library_paths=_match_libraries(entry["pattern"], own_libraries)
        if "pattern" in entry
        else [],
    )


def _create_library_notices(library_paths: list[str]) -> list[Notice]:
    notices = [
        Notice(
            name=name,
            version="",
            license=entry["license"],
            source=entry["source"],
            text_paths=_get_text_paths(entry.get("texts", [])),
            library_paths=_match_libraries(entry["pattern"], library_paths),
            note=entry.get("note", ""),
        )
        for name, entry in _NOTICE_TABLE["libraries"].items()
    ]
    return [notice for notice in notices if notice.library_paths]
