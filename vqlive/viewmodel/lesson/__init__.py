"""The content of the lesson: its speech, its intermediate results, and a figure for each step."""
