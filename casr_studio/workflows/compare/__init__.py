"""Comparing models over splits and seeds."""
