"""What the window is showing."""
