"""Decode and label the training corpora into OUTPUT_DIRECTORY, which takes about 6 GB.

docs/model-card.md lists the corpora.
"""

from pathlib import Path

import click

from training import corpora
from training.dataset import prepare_training_data
from vqlive.audio.directories import list_audio_files

EXISTING_PATH = click.Path(exists=True, path_type=Path)


def create_path_option(name: str, help_text: str):
    return click.option(name, type=EXISTING_PATH, required=True, help=help_text)


@click.command(help=__doc__)
@click.argument("output_directory", type=Path)
@create_path_option("--speech", "Contains background/, noise/train/ and the readers to exclude.")
@create_path_option("--librispeech", "Contains LibriSpeech's training files, at any depth.")
@create_path_option("--ami", "Contains MEETING.Array1-01 files, at any depth.")
@create_path_option("--ami-rttm", "AMI-diarization-setup's only_words/rttms/train directory.")
@create_path_option("--audiomnist", "AudioMNIST's data directory.")
@create_path_option("--air", "The Aachen Impulse Response database.")
@create_path_option("--esc50", "ESC-50, of which only ESC-10 is read.")
@create_path_option("--samples", "Sonic Pi's samples directory.")
@create_path_option("--soundfont", "FluidR3_GM.sf2.")
def main(output_directory: Path, speech: Path, **paths: Path) -> None:
    evaluation_readers = corpora.list_evaluation_readers(speech)
    librispeech, _ = corpora.list_librispeech_sessions(paths["librispeech"], evaluation_readers)
    sessions = [
        *librispeech,
        *corpora.list_ami_sessions(paths["ami"], paths["ami_rttm"]),
        *corpora.list_audiomnist_sessions(paths["audiomnist"]),
        *corpora.list_background_sessions(speech / "background"),
    ]
    data = prepare_training_data(
        sessions,
        stationary_noise_paths=list_audio_files(speech / "noise" / "train"),
        foreground_noise_paths=[
            *corpora.list_esc10_files(paths["esc50"]),
            *list_audio_files(paths["samples"]),
        ],
        soundfont_path=paths["soundfont"],
        air_directory=paths["air"],
    )
    data.save(output_directory)


if __name__ == "__main__":
    main()
