"""Widgets, dialogs and styling that several windows use."""
