"""The parts of `scripts/build_app.py`, which builds the self-contained app."""
