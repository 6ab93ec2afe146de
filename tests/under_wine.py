"""Run a Windows Python with these arguments, on a virtual screen and microphone."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from support import wine
from support.remote_sound import export_sound_server
from support.screen import start_screen
from support.sound import SoundServer


def main() -> int:
    start_screen()
    with closing(SoundServer()) as sound_server:
        sound_server.plug_in()
        export_sound_server(sound_server)
        wine.prepare_environment()
        for variable in {"VQLIVE_TEST_DATA", "VQLIVE_TEST_ENCODER"} & os.environ.keys():
            os.environ[variable] = wine.to_windows_path(Path(os.environ[variable]))
        try:
            return wine.run_python(*sys.argv[1:])
        finally:
            subprocess.run(["wineserver", "--kill"], timeout=60)


if __name__ == "__main__":
    sys.exit(main())
