"""The *How it works* lesson, which plots each step of the method."""
