"""Streaming feature extraction: 16 kHz samples to frames of cepstra or log-mel bands."""
