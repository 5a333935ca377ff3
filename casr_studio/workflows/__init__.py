"""User-level jobs that the window and the CLI share."""
