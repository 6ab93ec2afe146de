"""Test utilities. The benchmark and the screenshot script also use the virtual devices."""
