"""A video job: survey the people, cast them, render, and report."""
