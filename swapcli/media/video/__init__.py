"""Reading, encoding and muxing video with PyAV."""
