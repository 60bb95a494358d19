"""The repeat filter, which lets each binding through once. Pure."""


class RepeatFilter:
    """Exact, and small: bindings count up without gaps, so only those that overtook another are kept one by one."""

    def __init__(self) -> None:
        self.highest = 0
        self._through = 0  # every binding up to this one has been seen
        self._beyond: set[int] = set()

    def admit(self, binding: int) -> bool:
        """True the first time that it is asked about a binding, and never again."""
        if binding <= self._through or binding in self._beyond:
            return False
        if binding > self.highest:
            self.highest = binding
        self._beyond.add(binding)
        while self._through + 1 in self._beyond:
            self._through += 1
            self._beyond.remove(self._through)
        return True
