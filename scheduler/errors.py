"""Why the scheduler did not do what was asked. Each text is fit to show to whoever asked."""


class Refused(ValueError):
    """The request is wrong, and nothing of it was done."""


class NotFound(Refused):
    """The request names something that does not exist."""


class Forbidden(Refused):
    """The request goes beyond what its token reaches."""


class Conflict(Refused):
    """The request does not fit the present state of what it names."""


class Gone(Refused):
    """The request names something that is no longer kept."""


class StoreError(ConnectionError):
    """The database cannot be used just now. The text is one line and holds no password."""


class Contention(StoreError):
    """A transaction gave way to another. Nothing of it was committed, and it can be tried again at once."""


class IdTaken(Exception):
    """A transaction stored a row under a key that was taken. Nothing of it was committed."""
