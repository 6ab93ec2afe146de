"""Data augmentation for training and evaluation: reverberation, noise, filters and codecs."""

import io

import av
import numpy as np
import soxr

from vqlive.audio.files import decode_bytes
from vqlive.units import RATE_HZ, Floats, compute_rms, to_samples

_NARROWBAND_RATE_HZ = 8000


def convolve(samples: Floats, impulse_response: Floats) -> Floats:
    """Return `samples` convolved with `impulse_response`, truncated to their original length."""
    fft_samples = 1 << (len(samples) + len(impulse_response)).bit_length()
    spectrum = np.fft.rfft(samples, fft_samples, norm="ortho") * np.fft.rfft(
        impulse_response, fft_samples, norm="ortho"
    )
    return np.fft.irfft(spectrum, fft_samples, norm="forward")[: len(samples)].astype(np.float32)


def apply_band_pass(samples: Floats, band_hz: tuple[float, float], *, order: int) -> Floats:
    """Apply a Butterworth band-pass filter, which simulates a different microphone."""
    from scipy.signal import butter, sosfilt  # the import takes about a second

    sections = butter(order, band_hz, "bandpass", fs=RATE_HZ, output="sos")
    return np.asarray(sosfilt(sections, samples), np.float32)


def synthesize_impulse_response(
    rng: np.random.Generator, *, decay_s: float, direct_db: float
) -> Floats:
    """Return a unit-energy room impulse response: direct path, early reflections and diffuse tail.

    `decay_s` is the reverberation time (RT60). `direct_db` is the direct-to-reverberant ratio.
    """
    times_s = np.arange(to_samples(decay_s * 0.8)) / RATE_HZ
    noise = rng.standard_normal(len(times_s))
    reflection_indices = rng.integers(to_samples(0.001), to_samples(0.04), 10)
    noise[reflection_indices] += rng.normal(0, 6, len(reflection_indices))
    # Walls and air absorb high frequencies faster than low ones.
    low_band = np.convolve(noise, np.hanning(7) / 3, "same")
    high_band = noise - low_band
    envelope = 10 ** (-3 * times_s / decay_s)
    response = low_band * envelope + high_band * envelope ** rng.uniform(1, 2)
    response[: to_samples(0.001)] = 0
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(response / np.linalg.norm(response), np.float32)


def create_colored_noise(
    rng: np.random.Generator, sample_count: int, *, slope_db_per_octave: float
) -> Floats:
    """Return Gaussian noise, which is white at a slope of 0, pink at -3 and brown at -6."""
    fft_samples = 1 << sample_count.bit_length()
    spectrum = rng.standard_normal(fft_samples + 2, np.float32).view(np.complex64)
    frequencies_hz = np.maximum(np.fft.rfftfreq(fft_samples, 1 / RATE_HZ), 100).astype(np.float32)
    spectrum *= (frequencies_hz / 1000) ** np.float32(slope_db_per_octave / 6.02)
    return np.fft.irfft(spectrum, norm="ortho")[:sample_count].astype(np.float32)


def add_noise(samples: Floats, noise: Floats, *, snr_db: float) -> Floats:
    """Return `samples` plus `noise`, which is looped to their length and scaled to `snr_db`."""
    looped_noise = np.resize(noise, len(samples))
    gain = compute_rms(samples) / max(compute_rms(looped_noise), 1e-12) * 10 ** (-snr_db / 20)
    return samples + looped_noise * np.float32(gain)


def limit_to_narrowband(samples: Floats) -> Floats:
    """Resample to 8 kHz and back, which simulates telephone bandwidth."""
    downsampled = soxr.resample(np.pad(samples, (0, 2)), RATE_HZ, _NARROWBAND_RATE_HZ)
    upsampled = soxr.resample(downsampled, _NARROWBAND_RATE_HZ, RATE_HZ)
    return np.asarray(upsampled[: len(samples)], np.float32)


def apply_opus_codec(samples: Floats, *, bit_rate: int) -> Floats:
    """Encode and decode with Opus, the codec of most VoIP calls, at `bit_rate` bits per second."""
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = RATE_HZ
    encoded = io.BytesIO()
    with av.open(encoded, "w", format="ogg") as container:
        options = {"application": "voip", "compression_level": "2"}
        stream = container.add_stream("libopus", RATE_HZ, options, layout="mono", bit_rate=bit_rate)
        container.mux(stream.encode(frame) + stream.encode(None))
    return decode_bytes(encoded.getvalue(), "Opus")[: len(samples)]


def denoise(samples: Floats, *, max_attenuation_db: float = 20) -> Floats:
    """Suppress stationary noise by spectral subtraction, as VoIP clients and audio editors do."""
    from scipy.ndimage import uniform_filter
    from scipy.signal import ShortTimeFFT

    transform = ShortTimeFFT.from_window("hann", RATE_HZ, nperseg=512, noverlap=384)
    spectrogram = transform.stft(samples)
    power = uniform_filter(np.abs(spectrogram) ** 2, 3) + 1e-20
    noise_power = 3 * np.percentile(power, 15, axis=1, keepdims=True)
    gain = np.maximum(1 - noise_power / power, 10 ** (-max_attenuation_db / 20))
    return np.asarray(transform.istft(spectrogram * gain, k1=len(samples)), np.float32)
