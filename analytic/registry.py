"""Families of priors and likelihoods, by the names that arguments, flags and saved models use."""

from typing import Generic, TypeVar

Family = TypeVar("Family")


class Registry(Generic[Family]):
    """A class stands for itself alone: a subclass is another family, and needs a name of its own."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.kinds: dict[str, type[Family]] = {}

    def add(self, name: str, kind: type[Family]) -> None:
        """A class may replace its own earlier definition, as when a notebook's cell is run again."""
        earlier = self.kinds.get(name, kind)
        if (earlier.__module__, earlier.__qualname__) != (kind.__module__, kind.__qualname__):
            raise ValueError(f"The {self.what} name {name!r} belongs to {earlier.__name__}. Choose another.")
        self.kinds[name] = kind

    def instance(self, given: object) -> Family:
        """The object itself, or the defaults of the family that it names."""
        if isinstance(given, str) and given in self.kinds:
            return self.kinds[given]()
        if type(given) in self.kinds.values():
            return given  # type: ignore[return-value]
        if isinstance(given, tuple(self.kinds.values())):
            raise ValueError(
                f"{type(given).__name__} is not a registered {self.what}, and is not taken for the class that it "
                'derives from. Give it a name of its own, as in name = "my-family".'
            )
        *others, last = map(repr, self.kinds)
        choices = f"{', '.join(others)} or {last}" if others else last
        raise ValueError(f"{self.what} cannot be {given!r}. Pass {choices}, or an object of one of those families.")
