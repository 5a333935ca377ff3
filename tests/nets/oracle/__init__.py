"""Each backbone written the plain way, with the authors' parameter names.

They share no code with the product, and stay slow and obvious. Each takes
batch × width × time features, and has `loss(features, classes)` for batch × time classes.
"""
