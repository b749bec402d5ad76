"""Model-labelled text for measuring the masker. What stands between « and » must be masked.

A case with no such marks is ordinary text, which must stay as it is. Every value is made up.
"""
