"""Tests of streaming downmixing and resampling."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vqlive.audio.resampling import MonoResampler


@given(split_indices=st.lists(st.integers(0, 6000), max_size=8))
def test_mono_resampler_output_is_independent_of_block_size(split_indices):
    stereo = np.random.default_rng(0).normal(size=(6000, 2)).astype(np.float32)
    resampler = MonoResampler(44100, 2)
    blocks = [resampler.push(block) for block in np.split(stereo, sorted(split_indices))]
    blocks.append(resampler.push(stereo[:0], last=True))
    expected = MonoResampler(44100, 2).push(stereo, last=True)
    np.testing.assert_allclose(np.concatenate(blocks), expected, atol=1e-6)
