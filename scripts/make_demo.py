"""Synthesize the demo's recordings into resources/demo.

Needs `pip install ".[demo]"` and Debian's flite, and downloads three Piper voices.
"""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import av
import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from vqlive.audio.files import read_audio
from vqlive.units import RATE_HZ, Floats, compute_rms, to_samples

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "resources" / "demo"
PIPER_MODELS_BY_SPEAKER = {
    "Linda": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "John": "en/en_US/john/medium/en_US-john-medium.onnx",
    "Cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
UNENROLLED_SPEAKER = "Unenrolled"
ENROLLMENT_TEXT = (
    "The ferry leaves the harbour just after six, when the gulls are still asleep on the roofs. "
    "A thin boy in a yellow jacket checks each ticket and wishes us a pleasant voyage. "
    "Beyond the lighthouse the water grows rough, and the cups begin to chatter on their shelves. "
    "By noon we can make out the island, with its church, its orchards and one crooked bridge. "
    "Nobody hurries ashore, for the only bus will wait until the driver has finished his soup."
)
# The speaker and the text of each turn.
CONVERSATION = (
    (
        "Linda",
        "Welcome to the demo. All of our voices are synthetic, and three of us are enrolled.",
    ),
    ("John", "Watch the curves while I talk. Mine should sink, because lower means closer."),
    (
        "Cori",
        "The picture above them is a spectrogram. It shows how my voice is made of frequencies.",
    ),
    (
        UNENROLLED_SPEAKER,
        "I never enrolled, so the program has no name for me. It should call me unknown.",
    ),
    ("John", "Quite right. A wrong name would be worse than no name at all."),
    ("Linda", "When nobody speaks, it stays silent too. Let us try that for a moment."),
    ("Cori", "Now it is your turn. Press the enrol button, and read a few lines aloud."),
)
PAUSES_S = (0.5, 0.4, 0.6, 0.5, 0.3, 2.2, 1.0)  # after each turn
SENTENCE_GAP_SAMPLES = 3000  # at the Piper model's sample rate
SPEECH_RMS = 0.07


@cache
def load_piper_voice(speaker: str) -> PiperVoice:
    model_name = PIPER_MODELS_BY_SPEAKER[speaker]
    model_path = hf_hub_download("rhasspy/piper-voices", model_name)
    config_path = hf_hub_download("rhasspy/piper-voices", f"{model_name}.json")
    return PiperVoice.load(model_path, config_path)


def synthesize_speech(speaker: str, text: str) -> Floats:
    """Return 16 kHz samples, scaled to `SPEECH_RMS`."""
    if speaker == UNENROLLED_SPEAKER:
        with tempfile.NamedTemporaryFile(suffix=".wav") as file:
            subprocess.run(["flite", "-voice", "awb", "-t", text, "-o", file.name], check=True)
            samples = read_audio(file.name)
    else:
        voice = load_piper_voice(speaker)
        sentences = [
            np.pad(sentence.audio_float_array, (0, SENTENCE_GAP_SAMPLES))
            for sentence in voice.synthesize(text)
        ]
        samples = soxr.resample(np.concatenate(sentences), voice.config.sample_rate, RATE_HZ)
    return samples * (SPEECH_RMS / compute_rms(samples))


def write_opus(path: Path, samples: Floats) -> None:
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
    frame.sample_rate = RATE_HZ
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libopus", rate=RATE_HZ, layout="mono")
        stream.codec_context.bit_rate = 28_000
        container.mux(stream.encode(frame) + stream.encode(None))


def write_conversation() -> None:
    """Write the conversation's audio, and its reference turns as Audacity labels."""
    turn_samples = []
    label_lines = []
    start_s = 0.0
    for (speaker, text), pause_s in zip(CONVERSATION, PAUSES_S, strict=True):
        speech = synthesize_speech(speaker, text)
        end_s = start_s + len(speech) / RATE_HZ
        turn_samples.append(np.pad(speech, (0, to_samples(pause_s))))
        label_lines.append(f"{start_s:.2f}\t{end_s:.2f}\t{speaker}\n")
        start_s = end_s + pause_s
    write_opus(OUTPUT_DIRECTORY / "conversation.opus", np.concatenate(turn_samples))
    (OUTPUT_DIRECTORY / "conversation.txt").write_text("".join(label_lines))


def main() -> None:
    for speaker in PIPER_MODELS_BY_SPEAKER:
        speech = synthesize_speech(speaker, ENROLLMENT_TEXT)
        write_opus(OUTPUT_DIRECTORY / "voices" / f"{speaker}.opus", speech)
    write_conversation()


if __name__ == "__main__":
    main()
