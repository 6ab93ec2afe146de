# The PyInstaller spec. scripts/build_app.py runs it with two arguments: the icon's path, and
# the path of a JSON file in which to list the bundled files.
import json
import re
import sys
from pathlib import Path

import vqlive
from vqlive.gui.common.dialogs import AUDIO_FILTER
from vqlive.system.paths import get_resource_path
from vqlive.viewmodel.project import PROJECT_SUFFIX

# The GUI uses no OpenGL, has no translations, and reads no image except its icon.
UNUSED_FILE_PATTERN = re.compile(
    r"opengl32sw|PySide6.*translations|Qt6(Qml|Quick|Pdf|VirtualKeyboard|Network|EglF)"
    r"|plugins.(tls|networkinformation|egldeviceintegrations|generic|platformthemes.libqgtk)"
    r"|imageformats.(?!(lib)?q(svg|ico))|pyqtgraph.(icons.peegee|examples)|sample_data|onnxruntime\.dll"
    # Only the GTK theme needs these.
    r"|^lib(atk|atspi|cairo|datrie|epoxy|gdk|gio|gmodule|gobject|gtk|pango|pixman|thai)"
    r"|^libX(composite|cursor|damage|fixes|i|inerama|randr)\.so"
    r"|portaudio.*-asio\.dll"  # sounddevice loads it only if SD_ENABLE_ASIO is set
)
# Libraries that must match the Linux host's plugins and drivers, or that are part of Windows 10.
SYSTEM_LIBRARY_PATTERN = re.compile(
    r"^lib(asound|fontconfig|freetype|gcc_s|mvec|stdc\+\+)\.so|^(api-ms-|icu|ucrtbase).*\.dll"
)
# vqlive/__init__.py imports these by name on first use, which static analysis cannot follow.
LAZY_MODULES = sorted({getattr(vqlive, name).__module__ for name in vqlive.__all__})
# macOS delivers a file that is dropped on the app's icon only if it has one of these types.
PROJECT_TYPE_ID = "org.vqlive.project"
DOCUMENT_TYPES = [
    {
        "CFBundleTypeName": "vqlive project",
        "CFBundleTypeRole": "Editor",
        "LSHandlerRank": "Owner",
        "LSItemContentTypes": [PROJECT_TYPE_ID],
    },
    {
        "CFBundleTypeName": "Audio and video",
        "CFBundleTypeRole": "Viewer",
        "LSHandlerRank": "Alternate",
        # By extension, because macOS declares no content type for some, such as Matroska.
        "CFBundleTypeExtensions": re.findall(r"\*\.(\w+)", AUDIO_FILTER),
    },
]
PROJECT_TYPE_DECLARATION = {
    "UTTypeIdentifier": PROJECT_TYPE_ID,
    "UTTypeDescription": "vqlive project",
    "UTTypeConformsTo": ["public.data", "public.content"],
    "UTTypeTagSpecification": {"public.filename-extension": [PROJECT_SUFFIX.removeprefix(".")]},
}


def filter_files(entries):
    """Return the entries of a PyInstaller table of contents that the app needs."""
    return [
        (destination, source, typecode)
        for destination, source, typecode in entries
        if not UNUSED_FILE_PATTERN.search(destination)
        and not SYSTEM_LIBRARY_PATTERN.search(destination)
    ]


icon_path, file_list_path = sys.argv[1:]
resource_directory = get_resource_path("icon.svg").parent
# In a wheel, the resources are inside the package. In a checkout, they are beside it.
is_checkout = resource_directory.parent.name != "vqlive"

analysis = Analysis(
    [str(Path(SPECPATH, "entry.py"))],
    pathex=[str(resource_directory.parent)] if is_checkout else [],
    datas=[
        (str(path), str("vqlive/resources" / path.parent.relative_to(resource_directory)))
        for path in resource_directory.rglob("*.*")
        if path.suffix != ".pyc"
    ],
    hiddenimports=["_cffi_backend", *LAZY_MODULES],
    runtime_hooks=[str(Path(SPECPATH, "portaudio_hook.py"))] if sys.platform == "linux" else [],
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG"]}},
    excludes=[
        "IPython",
        "PIL._avif",
        "PIL._webp",
        "PySide6.QtNetwork",
        "pandas",
        "pytest",
        "readline",
        "setuptools",
        "tkinter",
        "torch",
        "yaml",
    ],
    noarchive=True,  # otherwise both executables would embed a copy of every module
)
module_archive = PYZ(analysis.pure)
executables = [
    EXE(
        module_archive,
        analysis.scripts,
        name=name,
        console=name == "vqlive",
        icon=icon_path if sys.platform != "linux" else None,
        exclude_binaries=True,
    )
    for name in ("vqlive-app", "vqlive")
]
bundled_files = filter_files([*analysis.binaries, *analysis.datas])
Path(file_list_path).write_text(json.dumps(bundled_files))
collection = COLLECT(*executables, bundled_files, name="vqlive")
if sys.platform == "darwin":
    BUNDLE(
        collection,
        name="vqlive.app",
        icon=icon_path,
        version=vqlive.__version__,
        bundle_identifier="org.vqlive.app",
        info_plist={
            "CFBundleDocumentTypes": DOCUMENT_TYPES,
            "CFBundleExecutable": "vqlive-app",
            "LSBackgroundOnly": False,
            "NSHighResolutionCapable": True,
            "NSMicrophoneUsageDescription": "vqlive uses the microphone to identify who is "
            "speaking. The audio stays on this computer.",
            "UTExportedTypeDeclarations": [PROJECT_TYPE_DECLARATION],
        },
    )
