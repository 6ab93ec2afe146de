"""The hyperparameters of training."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Recipe:
    step_count: int = 12_000
    learning_rate: float = 5e-3
    weight_decay: float = 0.06
    frozen_layer_count: int = 0  # from the input, when fine-tuning
    # The margin is that for 1.5 s of speech. It grows with the square root of the duration.
    margin: float = 0.2
    logit_scale: float = 26.0
    pair_loss_weight: float = 3.0
    count_loss_weight: float = 5.0

    # At another speed, a speaker counts as a different speaker.
    speeds: tuple[float, ...] = (0.81, 0.9, 1.0, 1.1, 1.21)
    scenes_per_speed: int = 18
    corpus_weights: dict[str, float] = field(
        default_factory=lambda: {
            "librispeech": 0.58,
            "ami": 0.24,
            "ocean": 0.09,
            "words": 0.07,
            "an4": 0.01,
            "audiomnist": 0.01,
        }
    )
    room_probability: float = 0.65
    min_snr_db: float = 3.0
    pitch_shift_probability: float = 0.8
    max_log_pitch_shift: float = 0.24
    band_mask_probability: float = 0.3
