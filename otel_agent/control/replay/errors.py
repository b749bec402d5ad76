"""What replay raises and warns of."""


class ReplayMismatch(BaseException):
    """The program made a call that the recording cannot answer.

    It is no `Exception`, so that an agent's own error handling does not feed it to the model.
    """


class IncompleteReplay(UserWarning):
    """A recorded result was masked, cut or not rebuilt in full, and is handed back as it was kept."""
