"""The one error that front ends show without a traceback."""


class UserError(ValueError):
    """Something the user can put right: a setting, a data folder, the store."""
