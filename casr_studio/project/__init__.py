"""The project store and its history."""
