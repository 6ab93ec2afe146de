"""The notices that `scripts/build_app.py` puts in the app."""

import shutil
from importlib.metadata import distribution
from pathlib import Path

import pytest

from bundling.licenses import BundledFile, MissingNoticeError, collect_notices, write_notices


def list_wheel_libraries(package_name):
    """Return the third-party shared libraries in an installed wheel, as PyInstaller lists them."""
    return [
        BundledFile(str(file), str(file.locate()), "BINARY")
        for file in distribution(package_name).files
        if file.parent.name in (f"{package_name}.libs", ".dylibs") and not file.name.startswith(".")
    ]


@pytest.mark.os_specific
def test_notices_cover_every_library_in_pyav_wheel(tmp_path):
    libraries = list_wheel_libraries("av")
    write_notices(collect_notices(libraries), tmp_path / "notices")
    readme = (tmp_path / "notices/README.txt").read_text("utf-8")
    for library in libraries:
        assert Path(library.destination).name in readme
    assert "GNU GENERAL PUBLIC LICENSE" in (tmp_path / "notices/x264/GPL-2").read_text("utf-8")
    assert "Xiph.Org" in (tmp_path / "notices/Opus/Opus").read_text("utf-8")


@pytest.mark.parametrize(
    "destination", ["av.libs/libx266-3d1f6fe9.so.1", "av.libs/libzstd.so.1", "opusfile.dll"]
)
def test_library_without_notice_is_rejected(destination, tmp_path):
    library = BundledFile(destination, str(tmp_path / destination), "BINARY")
    with pytest.raises(MissingNoticeError, match=destination):
        collect_notices([library])


def test_package_without_source_distribution_points_to_repository():
    modules = [BundledFile(f"{name}/__init__.pyc", "", "DATA") for name in ("PySide6", "click")]
    sources_by_name = {notice.name: notice.source for notice in collect_notices(modules)}
    assert sources_by_name["pyside6-essentials"].startswith("https://code.qt.io/")
    assert sources_by_name["click"].startswith("https://pypi.org/project/click/")
    assert "numpy" not in sources_by_name


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs Debian or Ubuntu")
def test_system_library_gets_notice_of_its_debian_package():
    source = next(Path("/usr/lib").glob("*/libportaudio.so.2"))
    notices = collect_notices([BundledFile(source.name, str(source), "BINARY")])
    (notice,) = [notice for notice in notices if source.name in notice.library_paths]
    assert notice.name == "libportaudio2"
    assert "/portaudio19/" in notice.source
    assert "Ross Bencina" in notice.text_paths["copyright"].read_text("utf-8")
