"""Gathering faults, so that the user hears of all at once."""

from os import PathLike
from types import TracebackType

from spanflow.errors import InputError, Problems


class ProblemList(list[InputError]):
    """An InputError inside `with problems:` ends that block and is noted."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if isinstance(error, InputError):
            self.append(error)
        return isinstance(error, InputError)

    def add(self, file: str | PathLike[str], cause: str, remedy: str, place: str = "") -> None:
        self.append(InputError(file, cause, remedy, place))

    def raise_any(self) -> None:
        if self:
            raise Problems(self)
