"""Creates takes (enrollment recordings) from audio, and edits those that are stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from vqlive.audio.buffers import SpooledBuffer
from vqlive.audio.files import encode_flac_blocks, quantize_to_flac, validate_duration
from vqlive.errors import SpeakerError
from vqlive.names import escape_control_characters, normalize_name, normalize_new_name
from vqlive.results import TakeKind
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.pipeline import Pipeline
from vqlive.storage.transaction import MAX_TAKE_S, EncodedTake, Take, Transaction
from vqlive.units import RATE_HZ, UPDATE_SAMPLES, Floats


@dataclass(frozen=True, eq=False)
class NewTake:
    """A take that has been read and analyzed, but not stored."""

    source_name: str
    audio: SpooledBuffer
    chunks: ChunkFeatures

    @classmethod
    def from_blocks(
        cls,
        source_name: str,
        blocks: Iterable[Floats],
        pipeline: Pipeline,
        max_duration_s: float = MAX_TAKE_S,
    ) -> "NewTake":
        """Quantize the audio as FLAC will, so that retraining gives identical models.

        Raises:
            AudioError: If the audio is empty, or longer than `max_duration_s`.
        """
        audio = SpooledBuffer.from_blocks(validate_duration(blocks, source_name, max_duration_s))
        # Audio that exceeds full scale is attenuated, not clipped.
        peak = max(1.0, *(float(np.abs(block).max()) for block in audio.iter_blocks()))
        offset = 0
        for block in audio.iter_blocks():
            audio.write_at(offset, quantize_to_flac(block / peak))
            offset += len(block)
        return cls(source_name, audio, pipeline.analyze_buffer(audio))

    @property
    def speech_s(self) -> float:
        return round(float(self.chunks.speech_s.sum()), 2)

    def iter_blocks_excluding(self, chunk_indices: Iterable[int]) -> Iterator[Floats]:
        """Return the audio of all other chunks. The iterator does not retain the features."""
        excluded_indices = set(chunk_indices)
        blocks = self.audio.iter_blocks(UPDATE_SAMPLES)
        return (block for index, block in enumerate(blocks) if index not in excluded_indices)

    def encode(self, kind: TakeKind = "speech") -> EncodedTake:
        """Return the record and the FLAC audio to store. The database assigns the id."""
        take = Take(
            id=0,
            label=escape_control_characters(Path(self.source_name).name),
            added=datetime.now(UTC).isoformat(timespec="seconds"),
            duration_s=self.audio.end / RATE_HZ,
            speech_s=self.speech_s,
            kind=kind,
        )
        return EncodedTake(take, encode_flac_blocks(self.audio.iter_blocks()))


class TakeEditor:
    """Edits one stored take.

    An edit that would leave a speaker with less than `min_speech_s` of speech, which is too
    little for recognition, raises `SpeakerError`.
    """

    def __init__(
        self, transaction: Transaction, name: str, take_id: int, min_speech_s: float
    ) -> None:
        self._transaction = transaction
        self._name = name
        self._min_speech_s = min_speech_s
        self._speaker_id = transaction.get_speaker_id(name)
        takes_by_id = {take.id: take for take in transaction.get_takes(self._speaker_id)}
        if take_id not in takes_by_id:
            raise SpeakerError(f'"{name}" has no take {take_id}')
        self._take = takes_by_id.pop(take_id)
        self._other_takes = list(takes_by_id.values())

    def delete_take(self, replacement_speech_s: float = 0.0) -> None:
        remaining_s = replacement_speech_s + sum(take.speech_s for take in self._other_takes)
        if remaining_s < self._min_speech_s:
            raise SpeakerError(
                f'that would leave "{self._name}" with {remaining_s:.1f} s of speech, and the '
                f"minimum is {self._min_speech_s:g} s. "
                "Add another recording first, or remove the speaker"
            )
        self._transaction.delete_takes(self._speaker_id, [self._take.id])

    def replace_take(self, replacement: NewTake) -> int:
        """Return the id of the replacement, which inherits the take's label and date."""
        if self._take.kind != "speech":
            raise SpeakerError("a recording of digits or of a pass phrase cannot be trimmed")
        take, flac = replacement.encode()
        self.delete_take(replacement_speech_s=take.speech_s)
        take = replace(take, label=self._take.label, added=self._take.added)
        return self._add_take(self._speaker_id, take, flac)

    def move_take(self, new_name: str) -> int:
        """Return the take's new id. A speaker who has no take left is removed."""
        target_id = self._transaction.find_speaker_id(normalize_name(new_name))
        if target_id == self._speaker_id:
            return self._take.id
        if not target_id:
            if self._take.speech_s < self._min_speech_s:
                raise SpeakerError(
                    f"the recording has {self._take.speech_s:.1f} s of speech, and a new speaker "
                    f"needs {self._min_speech_s:g} s"
                )
            target_id = self._transaction.add_speaker(normalize_new_name(new_name))
        take_id = self._add_take(target_id, self._take, self._transaction.read_flac(self._take.id))
        if self._other_takes:
            self.delete_take()
        else:
            self._transaction.remove_speaker(self._speaker_id)
        return take_id

    def _add_take(self, speaker_id: int, take: Take, flac: bytes) -> int:
        (take_id,) = self._transaction.add_takes(speaker_id, [EncodedTake(take, flac)])
        return take_id
