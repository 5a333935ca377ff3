"""The dialog that shows and exports figures."""
