"""A stub that hides the real audio devices, on platforms with no virtual microphone."""

raise OSError("sounddevice is disabled during the tests")
