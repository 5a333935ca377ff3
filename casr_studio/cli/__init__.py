"""The casr command."""
