"""Finds the Debian or Ubuntu packages that provided the app's system libraries."""

import platform
import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

_COMMON_LICENSE_DIRECTORY = Path("/usr/share/common-licenses")
_DEBIAN_SOURCE_URL = "https://snapshot.debian.org/package/{name}/{version}/"
_UBUNTU_SOURCE_URL = "https://launchpad.net/ubuntu/+source/{name}/{version}"


@dataclass(frozen=True)
class DebianPackage:
    """An installed binary package. `paths` are the queried files that it owns."""

    name: str
    version: str
    source_url: str
    paths: set[Path]

    def list_license_files(self) -> list[Path]:
        """Return the copyright file, and the common licenses that it refers to by path."""
        copyright_path = Path("/usr/share/doc", self.name, "copyright")
        names = re.findall(r"common-licenses/([\w.-]*\w)", copyright_path.read_text("utf-8"))
        common_paths = [_COMMON_LICENSE_DIRECTORY / name for name in names]
        return [copyright_path, *filter(Path.exists, common_paths)]


def find_debian_packages(paths: list[Path]) -> list[DebianPackage]:
    """Return the packages that own any of `paths`. On a system without dpkg there are none."""
    if not shutil.which("dpkg-query"):
        return []
    paths_by_target = {path.resolve(): path for path in paths}
    # dpkg may list a file of /usr/lib under /lib, so search by name and compare resolved paths.
    name_patterns = [f"*/{target.name}" for target in paths_by_target]
    search_result = subprocess.run(  # its status is 1 if any pattern has no match
        ["dpkg-query", "--search", *name_patterns], capture_output=True, text=True
    )
    paths_by_package = defaultdict(set)
    for package_id, listed_path in re.findall(r"^(\S+): (/.*)", search_result.stdout, re.MULTILINE):
        target = Path(listed_path).resolve()
        if target in paths_by_target:
            paths_by_package[package_id].add(paths_by_target[target])
    return [_query_package(*item) for item in paths_by_package.items()]


def _query_package(package_id: str, paths: set[Path]) -> DebianPackage:
    output_format = "${Package} ${Version} ${source:Package} ${source:Version}"
    output = subprocess.check_output(
        ["dpkg-query", "--show", "--showformat", output_format, package_id], text=True
    )
    name, version, source_name, source_version = output.split()
    is_ubuntu = "UBUNTU_CODENAME" in platform.freedesktop_os_release()
    url_template = _UBUNTU_SOURCE_URL if is_ubuntu else _DEBIAN_SOURCE_URL
    source_url = url_template.format(name=source_name, version=quote(source_version))
    return DebianPackage(name, version, source_url, paths)
