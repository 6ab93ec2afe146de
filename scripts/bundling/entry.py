"""The entry point of both executables: `vqlive-app` for the GUI and `vqlive` for the commands."""

import sys
from pathlib import Path

from vqlive.cli import main, main_app

if Path(sys.executable).stem == "vqlive-app":
    main_app()
else:
    main()
