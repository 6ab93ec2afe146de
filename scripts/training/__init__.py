"""Data preparation, training and evaluation of the speaker network."""
