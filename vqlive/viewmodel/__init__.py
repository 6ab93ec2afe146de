"""The state that the window displays, with no dependency on Qt."""
