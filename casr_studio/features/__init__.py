"""Features from a recording's streams."""
