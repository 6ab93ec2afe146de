"""Runs an audio source through recognition on a worker thread, and publishes events."""
