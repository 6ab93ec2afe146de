"""Measures accuracy on corpora, with the same front end and decision rules as the application."""
