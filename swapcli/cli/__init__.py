"""The commands: options in, Rich out."""
