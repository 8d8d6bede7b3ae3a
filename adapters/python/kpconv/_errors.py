"""What the library raises. Each is also the built-in exception that Python code expects in its place."""


class Error(Exception):
    """Any failure that the library reports."""


class InvalidArgumentError(Error, ValueError):
    """A wrong shape, index or option."""


class InvalidFileError(Error, ValueError):
    """A file that is cut, damaged or of another kind."""


class FileAccessError(Error, OSError):
    """A file could not be opened, read or written."""


class UnsupportedError(Error, NotImplementedError):
    """Valid input that this build cannot handle."""


class ModelMismatchError(Error, ValueError):
    """The model does not fit the input."""


class DeviceUnavailableError(Error, RuntimeError):
    """The device asked for is absent or cannot be used."""


class DeviceFailureError(Error, RuntimeError):
    """The device failed while working."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device is full."""


class KPConvWarning(UserWarning):
    """What the user should know, but is no error."""


BY_STATUS: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidFileError,
    3: FileAccessError,
    4: UnsupportedError,
    5: ModelMismatchError,
    6: DeviceUnavailableError,
    7: DeviceFailureError,
    8: OutOfMemoryError,
}
