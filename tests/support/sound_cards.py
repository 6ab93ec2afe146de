"""Sound cards that can be connected and disconnected, on top of a running `SoundServer`."""

import os
from dataclasses import replace
from itertools import count
from pathlib import Path

from vqlive.audio import devices


class SoundCards:
    """Replaces the input devices of this process with ALSA aliases of PulseAudio sources.

    PortAudio enumerates and opens them itself. Only their names and the default are substituted,
    since an alias cannot contain the colon of a card's name.
    """

    def __init__(self, sound_server, monkeypatch, directory):
        self._sound_server = sound_server
        self._monkeypatch = monkeypatch
        self._config_paths = (directory / f"alsa-{index}" for index in count())
        self._base_config = Path(os.environ["ALSA_CONFIG_PATH"]).read_text()
        self._name_by_alias = {}
        self._definition_by_name = {}
        self._query_aliases = devices._query_input_devices
        monkeypatch.setattr(devices, "_query_input_devices", self._query_cards)

    def connect(self, name, source="mic.monitor"):
        """Add a card that records `source`. The card that was added last is the default."""
        alias = f"card{len(self._name_by_alias)}"
        self._name_by_alias[alias] = name
        self._definition_by_name[name] = f'pcm.{alias} {{ type pulse device "{source}" }}\n'
        self._write_config()

    def disconnect(self, name):
        """Remove a card. The server restarts, which ends every open stream and all playback."""
        del self._definition_by_name[name]
        self._write_config()
        self._sound_server.unplug()
        self._sound_server.plug_in()

    def _write_config(self):
        path = next(self._config_paths)  # ALSA would miss a second change to a file within 1 s
        path.write_text(self._base_config + "".join(self._definition_by_name.values()))
        self._monkeypatch.setenv("ALSA_CONFIG_PATH", str(path))

    def _query_cards(self, *arguments):
        aliases = self._query_aliases(*arguments)
        cards = [device for device in aliases if device.name in self._name_by_alias]
        return [
            replace(card, name=self._name_by_alias[card.name], default=card is cards[-1])
            for card in cards
        ]
