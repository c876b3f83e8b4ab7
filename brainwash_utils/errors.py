"""The errors that front ends show without a traceback."""


class UserError(ValueError):
    """Something the user can put right: a setting, a data folder, the store."""


class DivergedError(UserError):
    """Numbers stopped being finite. The same settings would do it again, so the store keeps it."""
