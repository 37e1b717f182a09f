"""Measures of a swap, and the report."""
