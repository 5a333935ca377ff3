"""Text, tables, times and markup, as people and their programs save them."""
