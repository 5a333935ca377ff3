"""The gallery: a page of looping clips of one label, from across the project."""
