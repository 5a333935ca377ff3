"""What the user's actions do to the session."""
