"""Dialogs. They ask, and leave the work to their callers."""
