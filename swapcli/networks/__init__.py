"""Plain torch modules and their presets."""
