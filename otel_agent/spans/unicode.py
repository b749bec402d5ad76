"""Text that every encoder accepts."""


def valid_text(text: str) -> str:
    """The text with each half of a split emoji replaced; UTF-8 and protobuf refuse those."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
