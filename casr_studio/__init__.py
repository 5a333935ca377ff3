"""CASR Studio: frame-accurate action labels for video."""
