"""Label tables of no particular tool."""
