"""Failures that a user can act on. Anything else that is raised is a bug."""


class RecallwatchError(Exception):
    """Something failed while running."""

    exit_status = 1


class UsageError(RecallwatchError):
    """The command line, the configuration or the input is wrong."""

    exit_status = 2


class DamagedStateError(RecallwatchError):
    def __init__(self, what: str) -> None:
        self.what = what
        super().__init__(
            f"the state is damaged: {what}. Restore a backup of state_dir, or move the folder away "
            "to count again from what the topics still hold"
        )
