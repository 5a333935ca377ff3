"""Work that runs away from the window's thread."""
