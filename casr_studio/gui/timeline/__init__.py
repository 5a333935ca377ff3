"""The timelines: ruler, lanes and overview, over one viewport."""
