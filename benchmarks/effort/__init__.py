"""What it costs a scripted annotator to label recordings through the real window."""
