"""The dialogs that enroll, manage, audit and verify speakers."""
