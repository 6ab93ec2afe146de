"""A lecturer names three volunteers, and all four return on another day in another room.

Each person is a LibriSpeech reader, and each day is another of their recording sessions.
"""

import numpy as np

from vqlive import read_audio
from vqlive.audio.augmentation import convolve
from vqlive.units import to_samples

READER_BY_NAME = {"Lecturer": "7021", "Ana": "8226", "Ben": "8463", "Cy": "908"}


class Person:
    """Never says the same thing twice."""

    def __init__(self, name, directory, impulse_response):
        self.name = name
        first_day, second_day = (
            np.concatenate([read_audio(path) for path in sorted(session.iterdir())])
            for session in sorted(directory.iterdir())
        )
        self._remaining_by_day = {1: first_day, 2: convolve(second_day, impulse_response)}

    def get_speech(self, day, duration_s):
        speech, self._remaining_by_day[day] = np.split(
            self._remaining_by_day[day], [to_samples(duration_s)]
        )
        assert len(speech) == to_samples(duration_s)
        return speech


def list_heard_speakers(app):
    """Return the titles in the speaker list that have more than 2 s of talk time."""
    return {row.name for row in (*app.snapshot.speakers, *app.snapshot.guests) if row.talk_s > 2}


def test_lecturer_and_volunteers_are_named_and_recognized_on_another_day(shared, scripted_mic, app):
    def speak(person, day, duration_s):
        app.play_speech(scripted_mic, person.get_speech(day, duration_s))

    def open_stage():
        stage = app.open().presentation.stage
        app.press("F")
        app.activate(stage)
        return stage

    impulse_response = read_audio(shared / "speech/rooms/office.flac")
    people = [
        Person(name, shared / "speech/known" / reader, impulse_response)
        for name, reader in READER_BY_NAME.items()
    ]

    stage = open_stage()
    for count, person in enumerate(people, 1):
        speak(person, day=1, duration_s=18)
        assert stage.banner.headline.kind == "unknown"
        app.press("Return")
        app.type_line(person.name)
        app.wait_for_database()
        app.wait_until(lambda name=person.name: stage.banner.headline.title == name)
        assert list_heard_speakers(app) == {other.name for other in people[:count]}
    assert app.get_take_counts() == dict.fromkeys(READER_BY_NAME, 1)

    # Whoever is not recognized in the new room is suggested, and one key confirms that.
    stage = open_stage()
    confirmed_names = []
    for person in people:
        speak(person, day=2, duration_s=12)
        if stage.banner.headline.title != person.name:
            assert stage.banner.headline.caption.startswith(f"Is this {person.name}?")
            app.press("Return")
            app.wait_for_database()
            confirmed_names.append(person.name)
    assert confirmed_names
    for person in people:
        speak(person, day=2, duration_s=8)
        assert stage.banner.headline.title == person.name
    assert list_heard_speakers(app) == set(READER_BY_NAME)
    assert app.get_take_counts() == {
        name: 2 if name in confirmed_names else 1 for name in READER_BY_NAME
    }

    # The room has been learned: after a restart, nobody needs help.
    stage = open_stage()
    for person in people:
        speak(person, day=2, duration_s=8)
        assert stage.banner.headline.title == person.name
