"""Scores, adjacency, similarity and decoding, without torch."""
