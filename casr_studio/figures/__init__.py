"""The paper's figures and a project's statistics, drawn with matplotlib from plain data."""
