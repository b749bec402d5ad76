"""The span record, the names on it, and the outside formats that convert to and from it."""
