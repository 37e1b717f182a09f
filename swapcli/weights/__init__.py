"""The manifest of models, their download, and our weight files."""
