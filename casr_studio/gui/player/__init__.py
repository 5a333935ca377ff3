"""Playing video: the playhead, the picture, its sound and thumbnails."""
