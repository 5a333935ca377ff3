"""Backbones, their losses and the CASR head."""
