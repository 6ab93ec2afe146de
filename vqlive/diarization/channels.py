"""Detection of recordings that have different speakers on different channels, such as calls."""

from typing import NamedTuple

import numpy as np

from vqlive.units import Flags, Floats, Indices

# A chunk is separated if its strongest channel has this many times the power of the next.
_MIN_SEPARATION = 10 ** (15 / 10)
_MIN_SEPARATED_FRACTION = 0.6  # of the speech chunks
_MIN_CHANNEL_CHUNKS = 10  # of separated speech, for a channel to count as used
# A second channel is active if it exceeds both the crosstalk and its own median speech power
# by these ratios.
_MIN_POWER_OVER_CROSSTALK = 10 ** (10 / 10)
_MIN_RELATIVE_POWER = 10 ** (-25 / 10)


class ChannelActivity(NamedTuple):
    """The active channels of each chunk of speech. Each array has shape (speech chunks,)."""

    strongest: Indices  # the channel with the most power, relative to its median speech power
    second: Indices  # the next strongest channel
    is_second_active: Flags


def detect_channel_activity(powers: Floats, speech_indices: Indices) -> ChannelActivity | None:
    """Return the activity in the chunks at `speech_indices`, or None if the channels are mixed.

    `powers` has shape (chunks, channels).
    """
    if powers.shape[1] < 2:
        return None
    powers = powers.take(speech_indices, axis=0, mode="clip")
    strongest = np.argsort(powers, axis=1)[:, -1]
    second_powers, strongest_powers = np.sort(powers, axis=1)[:, -2:].T
    is_separated = strongest_powers > _MIN_SEPARATION * second_powers
    chunk_counts = np.bincount(strongest[is_separated], minlength=powers.shape[1])
    used_channels = np.flatnonzero(chunk_counts >= _MIN_CHANNEL_CHUNKS)
    if len(used_channels) < 2 or is_separated.mean() < _MIN_SEPARATED_FRACTION:
        return None
    # An unused channel keeps an infinite speech power, so that its relative power is 0.
    speech_powers = np.full(powers.shape[1], np.inf)
    for channel in used_channels:
        speech_powers[channel] = np.median(strongest_powers[is_separated & (strongest == channel)])
    second, strongest = np.argsort(powers / speech_powers, axis=1)[:, -2:].T
    strongest = np.where(np.isin(strongest, used_channels), strongest, used_channels[0])
    rows = np.arange(len(powers))
    second_powers = powers[rows, second]
    strongest_powers = powers[rows, strongest]
    crosstalk = np.median(second_powers[is_separated] / strongest_powers[is_separated])
    min_active_powers = np.maximum(
        _MIN_POWER_OVER_CROSSTALK * crosstalk * strongest_powers,
        _MIN_RELATIVE_POWER * speech_powers[second],
    )
    return ChannelActivity(strongest, second, second_powers > min_active_powers)
