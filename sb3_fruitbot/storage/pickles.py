"""Reading a pickle with only the allowed names, and finding or removing what a pickle says of this machine."""

import io
import pickle
import pickletools
from pathlib import PurePath
from typing import IO, Any

from sb3_fruitbot.common.allowed import is_allowed
from sb3_fruitbot.common.trust import NeedsCodeError, load_tensors, may_run_code
from sb3_fruitbot.common.user_modules import allow_imports

_TEXT_OPCODES = ("SHORT_BINUNICODE", "BINUNICODE")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if may_run_code():
            allow_imports([module])
        elif (module, name) == ("torch.storage", "_load_from_bytes"):
            return _load_storage
        elif "." in name or not is_allowed(f"{module}.{name}"):
            raise NeedsCodeError(_describe_code(module, name))
        return super().find_class(module, name)


def _load_storage(content: bytes) -> object:
    """torch's own function for this unpickles its bytes freely."""
    return load_tensors(io.BytesIO(content))


def _describe_code(module: str, name: str) -> str:
    if module.startswith("cloudpickle"):
        return "a function or class that is stored in the file itself"
    return f"{module}.{name}"


def unpickle(content: bytes) -> Any:
    """Within ``reading_only``, a name that is not allowed raises a ``NeedsCodeError`` before anything imports it."""
    if may_run_code():
        # cloudpickle stores the modules that a function uses as plain text.
        allow_imports(texts_in(content))
    return unpickle_file(io.BytesIO(content))


def unpickle_file(file: IO[bytes]) -> Any:
    return _Unpickler(file).load()


def texts_in(content: bytes) -> list[str]:
    """All the text of a pickle, among which are the names of the modules that it needs."""
    return [str(argument) for opcode, argument, _ in pickletools.genops(content) if opcode.name in _TEXT_OPCODES]


def without_source_paths(content: bytes) -> bytes:
    """cloudpickle stores a script's functions with the whole path of their file. Only the file's name is left."""
    operations = list(pickletools.genops(content))
    ends = [position for _, _, position in operations[1:]] + [len(content)]
    pieces, has_changed = [], False
    for (opcode, argument, start), end in zip(operations, ends, strict=True):
        if opcode.name in _TEXT_OPCODES and str(argument).endswith(".py") and PurePath(str(argument)).is_absolute():
            name = PurePath(str(argument)).name.encode()
            pieces.append(pickle.BINUNICODE + len(name).to_bytes(4, "little") + name)
            has_changed = True
        # Frames hold lengths, which would now be wrong, and a pickle needs none.
        elif opcode.name != "FRAME":
            pieces.append(content[start:end])
    return b"".join(pieces) if has_changed else content
