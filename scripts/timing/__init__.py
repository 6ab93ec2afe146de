"""The parts of `scripts/benchmark.py`. Each `measure_*` function yields rows of its table."""
