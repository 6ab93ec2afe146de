"""Benchmarks of Python calls and commands, compared with other libraries.

The unit "ms/s" is CPU time per second of audio.
"""

import sys
import time
from collections.abc import Callable

import numpy as np

import peers
from timing.inputs import ENROLLMENT_S, BenchmarkInputs, write_flac
from timing.measurement import Baseline, Row, Rows, format_row, time_call, time_process, time_vqlive
from vqlive import Database, extract_features
from vqlive.features.framing import Framer, get_hamming_window
from vqlive.models.encoder import load_encoder
from vqlive.scoring.pipeline import load_pipeline
from vqlive.system.paths import get_encoder_path
from vqlive.system.threads import limit_blas_threads
from vqlive.units import RATE_HZ, UPDATE_SAMPLES, Floats, to_samples

# The other libraries get the same settings as the paper presets.
_FRAME_SAMPLES = 256
_HOP_SAMPLES = 128
_MEL_BAND_COUNT = 29
_MFCC_COUNT = 13
_LPC_ORDER = 12
_RESEMBLYZER_PROGRAM = """
import sys, warnings
warnings.simplefilter("ignore")
from resemblyzer import VoiceEncoder, preprocess_wav
VoiceEncoder("cpu").embed_utterance(preprocess_wav(sys.argv[1]))
"""


def _split_into_blocks(samples: Floats) -> list[Floats]:
    return np.split(samples, len(samples) // UPDATE_SAMPLES)


def measure_feature_extraction(inputs: BenchmarkInputs) -> Rows:
    # Import these first, since the thread limit applies only to BLAS libraries that are loaded.
    import kaldi_native_fbank  # noqa: F401
    import librosa  # noqa: F401
    import python_speech_features  # noqa: F401

    with limit_blas_threads():  # vqlive applies this to itself, so its peers get it too
        yield _compare_batch_mfcc(inputs.create_conversation(3))
        yield _compare_batch_mfcc(inputs.create_conversation(600))
        yield _compare_streaming_mfcc(inputs.create_conversation(60))
        yield _compare_lpcc(inputs.create_conversation(60))


def _compare_batch_mfcc(samples: Floats) -> Row:
    """Compare with the faster of librosa and python_speech_features."""
    import librosa
    import python_speech_features

    def run_librosa() -> None:
        librosa.feature.mfcc(
            y=samples,
            sr=RATE_HZ,
            n_mfcc=_MFCC_COUNT,
            n_fft=_FRAME_SAMPLES,
            hop_length=_HOP_SAMPLES,
            n_mels=_MEL_BAND_COUNT,
        )

    def run_python_speech_features() -> None:
        python_speech_features.mfcc(
            samples,
            RATE_HZ,
            winlen=_FRAME_SAMPLES / RATE_HZ,
            winstep=_HOP_SAMPLES / RATE_HZ,
            numcep=_MFCC_COUNT,
            nfilt=_MEL_BAND_COUNT,
            nfft=_FRAME_SAMPLES,
        )

    duration_s = len(samples) / RATE_HZ
    baselines = [
        Baseline("librosa", time_call(run_librosa, duration_s)),
        Baseline("python_speech_features", time_call(run_python_speech_features, duration_s)),
    ]
    fastest_baseline = min(baselines, key=lambda baseline: baseline.value)
    cpu_ms_per_s = time_call(lambda: extract_features(samples, "paper-mfcc"), duration_s)
    return format_row(f"Python: MFCC of {duration_s:g} s", cpu_ms_per_s, "ms/s", fastest_baseline)


def _compare_streaming_mfcc(samples: Floats) -> Row:
    import kaldi_native_fbank

    def run_vqlive() -> None:
        extractor = load_pipeline("paper-mfcc").create_extractor()
        for block in blocks:
            extractor.push(block)

    def run_kaldi() -> None:
        options = kaldi_native_fbank.MfccOptions()
        options.frame_opts.frame_length_ms = 1000 * _FRAME_SAMPLES / RATE_HZ
        options.frame_opts.frame_shift_ms = 1000 * _HOP_SAMPLES / RATE_HZ
        options.frame_opts.dither = 0
        options.mel_opts.num_bins = _MEL_BAND_COUNT
        extractor = kaldi_native_fbank.OnlineMfcc(options)
        next_frame_index = 0
        for block in blocks:
            extractor.accept_waveform(RATE_HZ, block.tolist())
            frame_indices = range(next_frame_index, extractor.num_frames_ready)
            np.array([extractor.get_frame(index) for index in frame_indices])
            next_frame_index = extractor.num_frames_ready

    blocks = _split_into_blocks(samples)
    duration_s = len(samples) / RATE_HZ
    cpu_ms_per_s = time_call(run_vqlive, duration_s)
    baseline = Baseline("kaldi-native-fbank", time_call(run_kaldi, duration_s))
    return format_row("Python: MFCC in 100 ms blocks", cpu_ms_per_s, "ms/s", baseline)


def _compare_lpcc(samples: Floats) -> Row:
    import librosa

    def run_librosa() -> None:
        librosa.lpc(frames * get_hamming_window(_FRAME_SAMPLES), order=_LPC_ORDER)

    frames = Framer(_FRAME_SAMPLES, _HOP_SAMPLES).push(samples)
    duration_s = len(samples) / RATE_HZ
    cpu_ms_per_s = time_call(lambda: extract_features(samples, "paper-lpcc"), duration_s)
    baseline = Baseline("librosa.lpc", time_call(run_librosa, duration_s))
    return format_row(f"Python: LPCC of {duration_s:g} s", cpu_ms_per_s, "ms/s", baseline)


def measure_recognition(inputs: BenchmarkInputs) -> Rows:
    databases = {preset: inputs.get_database(20, preset) for preset in ("robust", "neural")}
    conversation = inputs.create_conversation(120)
    with limit_blas_threads():
        for samples, description in (
            (inputs.create_conversation(3), "one speaker"),
            (inputs.recordings[0], "one speaker"),
            (conversation, "several speakers"),
        ):
            yield _compare_identification(databases["robust"], samples, description)
        resemblyzer_embed = peers.load_resemblyzer().embed_utterance
        campplus_embed = load_encoder(get_encoder_path()).embed
        baselines = {
            "robust": Baseline(
                "Resemblyzer", _time_sliding_window(resemblyzer_embed, conversation, window_s=1.6)
            ),
            "neural": Baseline(
                "CAM++", _time_sliding_window(campplus_embed, conversation, window_s=2)
            ),
        }
    for preset, database in databases.items():
        cpu_ms_per_s = _time_online_recognition(database, conversation)
        label = f"Python: live, in 100 ms blocks, `{preset}`"
        yield format_row(label, cpu_ms_per_s, "ms/s", baselines[preset])
    duration_s = 600
    audio_path = inputs.get_conversation_path(duration_s)
    for preset, database in databases.items():
        track_arguments = ("track", audio_path, "--db", database.path, "--preset", preset)
        for description, output_option in (("track", "--json"), ("turns of", "--format=rttm")):
            cpu_s = time_vqlive(*track_arguments, output_option, run_count=1).cpu_s
            label = f"Command: {description} {duration_s} s, `{preset}`"
            yield format_row(label, 1000 * cpu_s / duration_s, "ms/s", baselines[preset])


def _compare_identification(database: Database, samples: Floats, description: str) -> Row:
    duration_s = len(samples) / RATE_HZ
    cpu_ms_per_s = time_call(lambda: database.identify(samples), duration_s)
    baseline = Baseline(
        "Resemblyzer", time_call(lambda: peers.embed_with_resemblyzer(samples), duration_s)
    )
    label = f"Python: identify {duration_s:.0f} s of {description}"
    return format_row(label, cpu_ms_per_s, "ms/s", baseline)


def _time_sliding_window(
    embed: Callable[[Floats], Floats], samples: Floats, window_s: float
) -> float:
    """Return the CPU ms per second of audio to embed a window of `window_s` every 100 ms."""

    def embed_windows() -> None:
        for start in range(0, to_samples(duration_s), UPDATE_SAMPLES):
            embed(samples[start : start + to_samples(window_s)])

    duration_s = 5
    return time_call(embed_windows, duration_s, run_count=3)


def _time_online_recognition(database: Database, samples: Floats, run_count: int = 3) -> float:
    """Return the CPU ms per second of audio to recognize `samples` in blocks of 100 ms."""

    def push_blocks() -> None:
        recognizer = database.recognizer()
        for block in blocks:
            recognizer.push(block)

    blocks = _split_into_blocks(samples)
    return time_call(push_blocks, len(samples) / RATE_HZ, run_count)


def measure_commands(inputs: BenchmarkInputs) -> Rows:
    database = inputs.get_database(20)
    database_options = ("--db", database.path, "--preset", "robust")
    yield format_row("Command: --help", time_vqlive("--help").wall_s, "s")

    for duration_s in (3, 600):
        audio_path = inputs.get_conversation_path(duration_s)
        times = time_vqlive("identify", audio_path, *database_options, run_count=3)
        resemblyzer_command = (sys.executable, "-c", _RESEMBLYZER_PROGRAM, audio_path)
        baseline = Baseline("Resemblyzer", time_process(*resemblyzer_command, run_count=3).wall_s)
        yield format_row(f"Command: identify {duration_s} s", times.wall_s, "s", baseline)

    audio_path = inputs.get_conversation_path(600)
    times = time_vqlive("features", audio_path, "--preset", "paper-mfcc", run_count=3)
    yield format_row("Command: features of 600 s as CSV", times.wall_s, "s")

    enrollment_path = inputs.work_directory / "enrollment.flac"
    write_flac(enrollment_path, inputs.recordings[0])
    times = time_vqlive("enroll", "New", enrollment_path, "--replace", *database_options)
    yield format_row(f"Command: enroll {ENROLLMENT_S} s", times.wall_s, "s")
    database.remove("New")


def measure_large_databases(inputs: BenchmarkInputs) -> Rows:
    for speaker_count in (1000, 10_000):
        database = inputs.get_database(speaker_count)
        conversation = inputs.create_conversation(12)
        cpu_percent = _time_online_recognition(database, conversation, run_count=1) / 10
        yield format_row(f"Python: live, {speaker_count:,} speakers", cpu_percent, "% of a core")
        database_options = ("--db", database.path, "--preset", "robust")
        audio_path = inputs.get_conversation_path(3)
        times = time_vqlive("identify", audio_path, *database_options, run_count=3)
        yield format_row(f"Command: identify 3 s, {speaker_count:,} speakers", times.wall_s, "s")
    for speaker_count, preset in ((20, "robust"), (20, "neural"), (1000, "robust")):
        wall_s = _time_enrollment(inputs.get_database(speaker_count, preset), inputs.recordings[0])
        label = (
            f"Python: enroll {ENROLLMENT_S} s until usable, `{preset}`, {speaker_count:,} speakers"
        )
        yield format_row(label, wall_s, "s")


def _time_enrollment(database: Database, samples: Floats) -> float:
    """Return the seconds from the start of an enrollment to the first recognition result."""
    database.load_speakers()
    start_s = time.perf_counter()
    database.enroll("New", samples)
    database.recognizer().push(samples[: to_samples(0.5)])
    wall_s = time.perf_counter() - start_s
    database.remove("New")
    return wall_s
