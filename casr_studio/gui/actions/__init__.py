"""The window's actions, with their menus and keys."""
