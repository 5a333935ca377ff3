"""The demo: drawn videos with their true labels."""
