"""Segmentations, labels, time, edits, progress and errors: the words every package shares."""
