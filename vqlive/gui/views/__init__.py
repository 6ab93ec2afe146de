"""Views that the main window, the stage and the dialogs share."""
