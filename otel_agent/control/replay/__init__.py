"""Running a program against a recorded run."""
