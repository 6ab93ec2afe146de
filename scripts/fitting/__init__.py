"""Fits the parameters in the model manifests, after the network has been trained."""
