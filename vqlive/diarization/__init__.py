"""Diarization: from chunk features to clusters, identified speakers and turns, and its metrics.

The package starts no threads and reads no clock.
"""
