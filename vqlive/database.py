"""`Database`, the public API for enrolling, identifying, verifying and diarizing speakers."""

import math
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from vqlive.audio.directories import list_audio_files
from vqlive.audio.inputs import Audio, get_source_name, open_stream
from vqlive.config import Preset, Tuning
from vqlive.diarization.attribution import attribute_cues, validate_transcript_duration
from vqlive.diarization.metrics import ErrorTotals, Rates
from vqlive.diarization.recognizer import Recognizer
from vqlive.diarization.recordings import find_turns, identify_recording
from vqlive.diarization.score_inputs import load_references, pair_audio_files, warn_of_missing
from vqlive.diarization.score_options import ScoreOptions
from vqlive.diarization.score_reports import ScoreReport, create_report, measure_audio_errors
from vqlive.enrollment.enroller import EnrollmentMode, Enrolment
from vqlive.enrollment.registry import Registry
from vqlive.errors import (
    AudioError,
    ErrorHint,
    SettingsError,
    SpeakerError,
    SpeakerWarning,
    VqliveError,
    validate_type,
)
from vqlive.formats.cues import Cue
from vqlive.formats.references import Reference
from vqlive.formats.transcripts import read_transcript
from vqlive.names import normalize_name
from vqlive.results import Result, Turn, Verdict, WordKind
from vqlive.scoring.decisions import create_decision_rule
from vqlive.scoring.pipeline import Pipeline, load_calibrated_pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.storage import transfer
from vqlive.storage.model_cache import ProgressWrapper
from vqlive.storage.transaction import Speaker
from vqlive.streaming.listening import listen
from vqlive.system.paths import FilePath, get_default_database_path, validate_path
from vqlive.system.threads import limit_blas_threads, map_in_parallel
from vqlive.units import RATE_HZ, Floats
from vqlive.verification.challenge import Challenge, draw_prompt, read_answer, validate_prompt
from vqlive.verification.claims import WordVerifier, verify_voice
from vqlive.verification.utterances import Utterance
from vqlive.verification.vocabulary import MIN_REPETITIONS, Vocabulary


class Database:
    """The speakers enrolled in one SQLite file, recognized under one preset.

    Audio is a path to any audio file, a mono array, or an iterator of mono arrays. Arrays are
    at 16 kHz unless `rate` gives another sample rate in Hz. A take is one enrollment recording
    of a speaker. The file is not created until a speaker is enrolled or imported.

    Any method may raise `StoreError` if the file is damaged, has a newer format or cannot be
    written, and `SettingsError` for an argument of the wrong type. Methods that take audio may
    raise `AudioError`, and those that recognize or enroll may raise `ModelError`.

    Args:
        path: The file. The default is the app's database, in the user's data directory.
        preset: A `Preset` or its name. The default is "robust", or "neural" once that is set up.
        tuning: The settings that turn scores into decisions.
        progress: Wraps each loop over speakers to train, export or import, as `tqdm` does.

    Attributes:
        path: The file, as a `Path`.
        tuning: Assign to it to change the settings of later calls.

    Example:
        database = vqlive.Database("speakers.db")
        database.enroll("Linda", "linda.wav")
        print(database.identify("clip.wav").speaker)
    """

    def __init__(
        self,
        path: FilePath | None = None,
        *,
        preset: Preset | str | None = None,
        tuning: Tuning | None = None,
        progress: ProgressWrapper = iter,
    ) -> None:
        validate_type("tuning", tuning, Tuning | None, "a Tuning")
        if path is None:
            self.path = get_default_database_path()
        else:
            self.path = Path(validate_path(path)).expanduser()
        self.tuning = tuning or Tuning()
        self._is_default_path = path is None
        self._progress = progress
        self._registry = Registry(self.path, preset, progress)

    # Enrollment

    def enroll(
        self,
        name: str,
        *takes: Audio,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
        rate: float = RATE_HZ,
    ) -> Speaker:
        """Enroll a speaker from recordings, preferably with at least 15 s of speech.

        A second speaker's speech is removed from a take, with a `SpeakerWarning`. A voice that
        is already enrolled under another name also gives that warning.

        Args:
            add: Add the takes to those of an enrolled speaker.
            replace: Replace the takes of an enrolled speaker.
            force: Store the takes unchanged, without checking who speaks in them.

        Raises:
            SpeakerError: If the name is invalid or already enrolled, or there is too little speech.
            TakeError: If a take is certainly another speaker's, or has no main speaker. This is a
                subclass of `SpeakerError`.
        """
        enrollment = self.prepare(name, *takes, add=add, replace=replace, force=force, rate=rate)
        return self.commit(enrollment)[0]

    def prepare(
        self,
        name: str,
        *takes: Audio,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
        rate: float = RATE_HZ,
    ) -> Enrolment:
        """Read and check takes as `enroll` does, with the same errors, but do not store them."""

        def raise_error(error: VqliveError) -> None:
            raise error

        (enrollment,) = self.prepare_all(
            [(name, takes)], raise_error, add=add, replace=replace, force=force, rate=rate
        )
        return enrollment

    @limit_blas_threads()
    def prepare_all(
        self,
        speakers: Iterable[tuple[str, Sequence[Audio]]],
        on_error: Callable[[VqliveError], object],
        *,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
        rate: float = RATE_HZ,
    ) -> list[Enrolment]:
        """Run `prepare` on each (name, takes) pair, in parallel.

        A speaker who causes an `AudioError` or a `SpeakerError` is omitted, and the error is
        passed to `on_error`.
        """
        mode = _select_enrollment_mode(add, replace)
        return self._registry.prepare_speakers(speakers, on_error, mode, force=force, rate_hz=rate)

    def commit(self, *enrolments: Enrolment) -> list[Speaker]:
        """Store the results of `prepare` in one transaction: all of them, or none.

        Each of their `notes` is issued as a `SpeakerWarning`.

        Raises:
            SpeakerError: If a name has been enrolled or removed since `prepare`.
        """
        for enrollment in enrolments:
            validate_type("each argument of commit", enrollment, Enrolment, "an Enrolment")
            for note in enrollment.notes:
                warnings.warn(note, SpeakerWarning, stacklevel=3)
        return self._registry.store_enrollments(enrolments)

    @limit_blas_threads()
    def enroll_words(
        self,
        name: str,
        kind: WordKind,
        *takes: Audio,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
        rate: float = RATE_HZ,
    ) -> Speaker:
        """Enroll "digits" from three repetitions of 0 to 9, or a "phrase" from three of it.

        Each take is one repetition. The name may be new or enrolled. `add` and `replace` are for
        a speaker who has already enrolled this `kind`.

        Raises:
            WordsError: If a word is missing, or does not match its other repetitions.
            SpeakerError: As for `enroll`.
        """
        mode = _select_enrollment_mode(add, replace)
        enrollment = self._registry.prepare_words(
            name, kind, takes, mode, force=force, rate_hz=rate
        )
        return self.commit(enrollment)[0]

    # Recognition

    @limit_blas_threads()
    def identify(self, audio: Audio, *, rate: float = RATE_HZ) -> Result:
        """Identify the speaker of a whole recording.

        A recording of several speakers gets no name, and a `note` that explains why.

        Raises:
            SpeakerError: If nobody is enrolled.
        """
        identify_audio = self._create_identifier(rate)
        return identify_audio(audio)

    def identify_all(
        self, recordings: Iterable[Audio], *, rate: float = RATE_HZ
    ) -> Generator[Result | AudioError, None, None]:
        """Run `identify` on each recording, in parallel, and yield the results in order.

        For a recording that cannot be read, the `AudioError` is yielded instead of raised.
        """
        validate_type("recordings", recordings, Iterable | os.PathLike, "an iterable of recordings")
        is_single_array = isinstance(recordings, np.ndarray) and recordings.ndim < 2
        if isinstance(recordings, str | bytes | os.PathLike) or is_single_array:
            raise SettingsError(
                "recordings must be an iterable of recordings; for one recording, call identify"
            )
        return self._identify_in_parallel(recordings, rate)

    @limit_blas_threads()
    def verify(
        self,
        name: str,
        audio: Audio,
        *,
        prompt: str | None = None,
        phrase: bool = False,
        rate: float = RATE_HZ,
    ) -> Verdict:
        """Accept or reject the claim that `name` speaks in a recording, whoever else is enrolled.

        With a `prompt` of digits, or with `phrase`, the speaker must also say exactly those
        words, in a recording of at most two minutes.

        Raises:
            SpeakerError: If the name is not enrolled, or has not enrolled such words.
            SettingsError: Under a paper preset with no threshold, which would accept anybody.
        """
        if prompt is not None or phrase:
            digits = validate_prompt(prompt, phrase)
            verifier = self._create_word_verifier(name, "phrase" if phrase else "digits")
            return verifier.verify(read_answer(open_stream(audio, rate)), digits)[0]
        name = normalize_name(name)
        self._registry.validate_enrolled(name)
        pipeline = self._registry.pipeline
        if not pipeline.calibration and self.tuning.threshold is None:
            raise SettingsError(
                f"the {pipeline.preset.name} preset would accept any speaker; "
                "set a threshold, or use the default preset"
            )
        recording = pipeline.create_front_end().run(open_stream(audio, rate))
        return verify_voice(self.load_speakers(), self.tuning, name, recording)

    @limit_blas_threads()
    def challenge(self, name: str, *, phrase: bool = False) -> Challenge:
        """Create a challenge for `name`: five random digits to say, or their pass phrase.

        Raises:
            SpeakerError: As for `verify`.
        """
        verifier = self._create_word_verifier(name, "phrase" if phrase else "digits")
        return Challenge(verifier, "" if phrase else draw_prompt())

    def track(self, audio: Audio, *, rate: float = RATE_HZ) -> Iterator[Result]:
        """Diarize online, and yield the updates that the live view would show: ten per second.

        Unenrolled speakers are numbered as guests, even if nobody is enrolled.

        Raises:
            SpeakerError: If the database was given a `path` that does not exist, or if nobody is
                enrolled under a paper preset or with `Tuning.closed_set`.
        """
        return self.recognizer().run(open_stream(audio, rate))

    @limit_blas_threads()
    def turns(self, audio: Audio, *, rate: float = RATE_HZ) -> list[Turn]:
        """Diarize offline, using the whole recording, and return who speaks when.

        Raises:
            SpeakerError: As for `track`.
        """
        speakers = self._load_speakers_for_recognition(allow_empty=True)
        return find_turns(speakers, self.tuning, open_stream(audio, rate))

    def label_transcript(
        self, audio: Audio, transcript: FilePath, *, rate: float = RATE_HZ
    ) -> list[Cue]:
        """Return the cues of an SRT, WebVTT or Whisper JSON file, with the speakers of `turns`.

        A cue with word times is split where the speaker changes. If an `AudioFile` selects a time
        range, the transcript's times must be relative to its start.

        Raises:
            LabelsError: If the transcript cannot be read, or does not fit the recording.
            SpeakerError: As for `track`.
        """
        parsed_transcript = read_transcript(Path(validate_path(transcript)))
        stream = open_stream(audio, rate)
        turns = self.turns(stream)
        validate_transcript_duration(parsed_transcript, stream.duration_s)
        return attribute_cues(parsed_transcript.cues, turns)

    def score(
        self,
        audio: Audio,
        reference: FilePath,
        *,
        collar: float = 0.0,
        skip_overlap: bool = False,
        uem: FilePath | None = None,
        rate: float = RATE_HZ,
    ) -> Rates:
        """Return the error rates of `turns` against a file of RTTM or Audacity labels.

        The labels describe the whole recording. If an `AudioFile` selects a time range, only
        that range is scored. `collar`, `skip_overlap` and `uem` are as for `vqlive.score_turns`.

        Raises:
            LabelsError: If the labels cannot be read, or do not fit the recording.
            SpeakerError: As for `track`.
        """
        options = ScoreOptions(collar, skip_overlap)
        references = load_references(reference, uem, options, get_source_name(audio))
        pairs = dict.fromkeys(references, audio)
        return create_report(self._measure_errors(pairs, references, rate), reference).total

    def score_all(
        self,
        recordings: FilePath | Iterable[FilePath],
        reference: FilePath,
        *,
        collar: float = 0.0,
        skip_overlap: bool = False,
        uem: FilePath | None = None,
        progress: Callable[[Sequence[str]], Iterable[str]] = iter,
    ) -> ScoreReport:
        """Run `score` in parallel on each audio file that `reference` describes.

        Args:
            recordings: A directory, or the paths of audio files. A file matches a recording id by
                its name or by its directory's name.
            reference: A file that describes several recordings, or a directory of files.
            progress: Wraps the loop over the recording ids, as `tqdm` does.

        Raises:
            LabelsError: As for `score`, or if no audio file matches a recording id.
            SpeakerError: As for `track`.
        """
        validate_type("recordings", recordings, Iterable | os.PathLike, "a directory or paths")
        if isinstance(recordings, str | bytes | os.PathLike):
            recordings = list_audio_files(Path(validate_path(recordings)))
        references = load_references(reference, uem, ScoreOptions(collar, skip_overlap))
        pairs = pair_audio_files(recordings, references, reference)
        warn_of_missing(references, pairs, "are not scored, because they have no audio file")
        return create_report(self._measure_errors(pairs, references, RATE_HZ, progress), reference)

    def listen(
        self, seconds: float | None = None, *, device: str | None = None, channel: int | None = None
    ) -> Generator[Result, None, None]:
        """Yield updates from the microphone, which is open until the generator ends or is closed.

        If a working microphone fails, a `DeviceWarning` is issued, and listening resumes when it
        recovers.

        Args:
            seconds: How long to listen. The default is no limit.
            device: A name or a number from `input_devices`.
            channel: The channel to read, counted from 1.

        Raises:
            DeviceError: If the microphone never works.
            SpeakerError: As for `track`.
        """
        speakers = self._load_speakers_for_recognition(allow_empty=True)
        duration_s = math.inf if seconds is None else seconds
        return listen(speakers, self.tuning, duration_s, device, channel)

    def recognizer(self, *, rate: float = RATE_HZ) -> Recognizer:
        """Create a `Recognizer` for your own audio stream, with the speakers enrolled now.

        Raises:
            SpeakerError: As for `track`.
        """
        return Recognizer(self._load_speakers_for_recognition(allow_empty=True), self.tuning, rate)

    # Speakers and takes

    def speakers(self) -> list[Speaker]:
        """Return the enrolled speakers with their takes, sorted by name."""
        return self._registry.get_speakers()

    def rename(self, name: str, new_name: str) -> None:
        """Rename a speaker.

        Raises:
            SpeakerError: If `name` is not enrolled, or `new_name` is invalid or already enrolled.
        """
        self._registry.rename_speaker(name, new_name)

    def remove(self, *names: str) -> None:
        """Remove speakers, and erase their audio.

        Raises:
            SpeakerError: If any name is not enrolled. No speaker is removed then.
        """
        self._registry.remove_speakers(names)

    def take_audio(self, take_id: int) -> Floats:
        """Return the audio of the take with this `Take.id`, as 16 kHz mono.

        Raises:
            SpeakerError: If there is no such take.
        """
        return self._registry.read_take_audio(take_id)

    def delete_take(self, name: str, take_id: int) -> None:
        """Erase one of a speaker's takes.

        Raises:
            SpeakerError: If there is no such take, or too little speech would remain.
        """
        self._registry.delete_take(name, take_id)

    def move_take(self, name: str, take_id: int, new_name: str) -> int:
        """Move a take to another speaker, who may be new, and return its new id.

        A speaker who has no take left is removed.

        Raises:
            SpeakerError: If there is no such take, or either speaker would have too little speech.
        """
        return self._registry.move_take(name, take_id, new_name)

    @limit_blas_threads()
    def trim_take(self, name: str, take_id: int, start_s: float, end_s: float) -> int:
        """Keep only this time range of a take, and return its new id.

        Raises:
            SpeakerError: As for `delete_take`, or if the take is of digits or a phrase.
        """
        return self._registry.trim_take(name, take_id, start_s, end_s)

    def export_speakers(self, path: FilePath, *names: str, overwrite: bool = False) -> list[str]:
        """Write the named speakers, or all, to a file with their takes. Return their names.

        Raises:
            SpeakerError: If a name is not enrolled.
            StoreError: If the file exists, and `overwrite` is false.
        """
        export_path = Path(validate_path(path))
        return transfer.export_speakers(
            self._registry.store, export_path, names, self._progress, overwrite=overwrite
        )

    def import_speakers(
        self, path: FilePath, *, on_clash: transfer.OnClash = "refuse"
    ) -> dict[str, str | None]:
        """Add the speakers in an export file.

        Returns:
            For each name in the file, the name that it was imported as, or None if it was skipped.

        Raises:
            NameClashError: If a name is already enrolled, unless `on_clash` is "skip", "replace"
                or "rename". No speaker is imported then.
        """
        return transfer.import_speakers(
            self._registry.store, Path(validate_path(path)), on_clash, self._progress
        )

    # Speaker models

    @limit_blas_threads()
    def load_speakers(self) -> EnrolledSpeakers:
        """Return the current speaker models. Any that is not cached is trained from its takes."""
        return self._registry.load_speakers()

    def load_checking_models(self) -> tuple[Pipeline, dict[str, Floats]]:
        """Return the pipeline for enrollment checks, and the speaker models under it, by name."""
        return self._registry.load_checking_models()

    def _load_speakers_for_recognition(self, *, allow_empty: bool) -> EnrolledSpeakers:
        """Return the speakers, or raise `SpeakerError` if there are none.

        With `allow_empty`, having none is valid under settings that can report guests. A given
        path must still exist, since a missing file probably means a mistyped path.
        """
        speakers = self.load_speakers()
        if len(speakers):
            return speakers
        file_exists = self.path.exists()
        can_report_guests = speakers.pipeline.calibration and not self.tuning.closed_set
        if allow_empty and can_report_guests and (file_exists or self._is_default_path):
            return speakers
        cause = "nobody is enrolled" if file_exists else "no such database, so nobody is enrolled"
        raise SpeakerError(f"{self.path}: {cause}", ErrorHint.ENROLL)

    def _create_identifier(self, rate_hz: float) -> Callable[[Audio], Result]:
        speakers = self._load_speakers_for_recognition(allow_empty=False)
        rule = create_decision_rule(speakers, self.tuning)

        def identify_audio(audio: Audio) -> Result:
            front_end = speakers.pipeline.create_front_end()
            return identify_recording(rule, front_end.run(open_stream(audio, rate_hz)))

        return identify_audio

    def _identify_in_parallel(
        self, recordings: Iterable[Audio], rate_hz: float
    ) -> Generator[Result | AudioError, None, None]:
        with map_in_parallel(self._create_identifier(rate_hz), recordings) as results:
            for get_result in results:
                try:
                    yield get_result()
                except AudioError as error:
                    yield error

    def _measure_errors(
        self,
        audio_by_id: Mapping[str, Audio],
        references: Mapping[str, Reference],
        rate_hz: float,
        progress: Callable[[Sequence[str]], Iterable[str]] = iter,
    ) -> dict[str, ErrorTotals]:
        speakers = self._load_speakers_for_recognition(allow_empty=True)
        diarize = partial(find_turns, speakers, self.tuning)

        def measure_recording(recording_id: str) -> ErrorTotals:
            audio = audio_by_id[recording_id]
            reference = references[recording_id]
            return measure_audio_errors(diarize, speakers.index.names, audio, reference, rate_hz)

        recording_ids = list(audio_by_id)
        with map_in_parallel(measure_recording, recording_ids) as results:
            pairs = zip(progress(recording_ids), results, strict=True)
            return {recording_id: get_errors() for recording_id, get_errors in pairs}

    def _create_word_verifier(self, name: str, kind: WordKind) -> WordVerifier:
        """Always use the `robust` preset, because word verification is calibrated for it."""
        name = normalize_name(name)
        repetitions = [
            Utterance.from_samples(samples)
            for samples in self._registry.read_repetitions(name, kind)
        ]
        has_enough_repetitions = len(repetitions) >= MIN_REPETITIONS
        vocabulary = Vocabulary.train(repetitions, kind) if has_enough_repetitions else None
        if not vocabulary:
            raise SpeakerError(f'"{name}" has not enrolled their {kind}', ErrorHint.ENROLL_WORDS)
        speakers = self._registry.load_speakers(load_calibrated_pipeline())
        return WordVerifier(speakers, self.tuning, name, kind, vocabulary)


def _select_enrollment_mode(add: bool, replace: bool) -> EnrollmentMode:
    if add and replace:
        raise SettingsError("choose either add or replace, not both")
    if add:
        return "add"
    return "replace" if replace else "new"
