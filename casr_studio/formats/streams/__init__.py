"""Files with a row of numbers per step: arrays, sensor tables, poses, probabilities."""
