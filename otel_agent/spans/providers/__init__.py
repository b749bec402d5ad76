"""Model providers' requests, replies and stream chunks, read from plain JSON data by their shape."""
