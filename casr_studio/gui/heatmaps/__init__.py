"""Heatmaps of causal adjacency and feature similarity."""
