"""Random annotations for property-based tests."""

from hypothesis import strategies as st

from vqlive import Turn


def create_turns_strategy(names):
    """Return a strategy for turns within 30 s, where different speakers may overlap."""

    def create_turns(boundaries_by_name):
        return [
            Turn(start / 10, end / 10, name)
            for name, boundaries in boundaries_by_name.items()
            for start, end in zip(boundaries[::2], boundaries[1::2], strict=False)
        ]

    boundaries = st.lists(st.integers(0, 300), min_size=2, max_size=9, unique=True).map(sorted)
    return st.dictionaries(st.sampled_from(names), boundaries, min_size=1).map(create_turns)
