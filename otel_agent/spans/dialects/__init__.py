"""Reading spans, whichever framework or instrumentor wrote them."""
