"""Data sets, losses, one loop, and a recipe for each model."""
