"""Each backbone written the plain way, with the authors' parameter names.

These are the tests' oracle and the benchmarks' baseline, so they stay slow and obvious. Each
takes batch × width × time features, and has `loss(features, classes)` for batch × time classes.
"""
