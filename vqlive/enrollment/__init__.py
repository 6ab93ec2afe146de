"""Enrollment: recording, checking, storing and editing takes (a speaker's recordings)."""
