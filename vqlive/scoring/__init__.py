"""Scoring of speech against speaker models, as log-likelihood ratios (LLRs) or distortions.

The package starts no threads and reads no clock.
"""
