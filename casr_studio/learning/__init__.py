"""Recipes, the training loop, prediction and runs."""
