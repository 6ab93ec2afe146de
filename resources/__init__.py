"""Data that ships with vqlive."""
