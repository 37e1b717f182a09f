"""Whole jobs: photos, progressive runs and video."""
