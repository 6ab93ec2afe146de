"""The stage and the badge, which an audience sees."""
