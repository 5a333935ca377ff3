"""Label, feature and dataset files."""
