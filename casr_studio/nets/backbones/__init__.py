"""The backbones in plain torch. These are the definitions, and what every GPU runs."""
