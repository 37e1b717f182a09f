"""Pictures, video, the label and the content check."""
