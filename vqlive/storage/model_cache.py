"""Loads the speaker models of one preset from the database, and trains those that are missing."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from vqlive.audio.buffers import SpooledBuffer
from vqlive.audio.files import decode_blocks
from vqlive.errors import StoreError
from vqlive.scoring.pipeline import Pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.storage.store import Store
from vqlive.storage.transaction import TakeChecksum
from vqlive.system.threads import map_in_parallel
from vqlive.units import Floats

# Wraps the loop over the ids of some speakers, as `tqdm` does.
ProgressWrapper = Callable[[Sequence[int]], Iterable[int]]


class _LoadedSpeakers(NamedTuple):
    revision: int
    take_checksums: list[TakeChecksum]
    speakers: EnrolledSpeakers


class SpeakerModelCache:
    """Caches speaker models in memory, and in the database under the pipeline's fingerprint."""

    def __init__(self, store: Store, pipeline: Pipeline, progress: ProgressWrapper) -> None:
        self._store = store
        self._pipeline = pipeline
        self._progress = progress
        self._loaded: _LoadedSpeakers | None = None

    def load_speakers(self) -> EnrolledSpeakers:
        """Return the enrolled speakers.

        The result is the same object until the database changes, and shares its codebooks with
        the previous result until a take changes.
        """
        loaded = self._loaded
        with self._store.begin_read() as transaction:
            revision = transaction.get_revision()
            if loaded and loaded.revision == revision:
                return loaded.speakers
            take_checksums = transaction.get_take_checksums()
            names = transaction.get_names_by_id()
        if loaded and loaded.take_checksums == take_checksums:
            speakers = loaded.speakers.rename(names)
        else:
            models, names = self.load_models()
            speakers = EnrolledSpeakers.from_models(self._pipeline, models, names)
        self._loaded = _LoadedSpeakers(revision, take_checksums, speakers)
        return speakers

    def load_models(self) -> tuple[dict[int, Floats], dict[int, str]]:
        """Return the models, as from `Pipeline.train_model`, and the names, both by speaker id."""
        with self._store.begin_read() as transaction:
            names = transaction.get_names_by_id()
            models = transaction.read_cached_models(self._pipeline.fingerprint)
        untrained_ids = [speaker_id for speaker_id in names if speaker_id not in models]
        if not untrained_ids:
            return models, names
        with map_in_parallel(self._train_model, untrained_ids) as results:
            for speaker_id, get_model in zip(self._progress(untrained_ids), results, strict=False):
                model = get_model()
                if model is not None:
                    models[speaker_id] = model
        return models, names

    def _train_model(self, speaker_id: int) -> Floats | None:
        """Train and cache a model. No database lock is held during training.

        Returns None if another process has just removed the speaker.
        """
        with self._store.begin_read() as transaction:
            takes = transaction.get_takes(speaker_id)
            flac_files = [transaction.read_flac(take.id) for take in takes]
        if not takes:
            return None
        recordings = []
        while flac_files:  # popping frees each file once it is decoded
            blocks = decode_blocks(flac_files.pop(0), str(self._store.path))
            recordings.append(self._pipeline.analyze_buffer(SpooledBuffer.from_blocks(blocks)))
        model = self._pipeline.train_model(recordings)
        # Caching is optional: identification must work on a read-only database or a full disk.
        with suppress(StoreError), self._store.begin_cache_write() as transaction:
            if transaction.get_takes(speaker_id) == takes:
                transaction.cache_model(speaker_id, self._pipeline.fingerprint, model)
        return model
