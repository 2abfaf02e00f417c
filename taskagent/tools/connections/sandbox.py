"""A program that confines itself and then becomes a command: `python sandbox.py RULES PROGRAM ARGUMENT…`.

RULES is JSON, with lists of paths under `read` and `write`. Landlock hides every other file, /proc included, and
seccomp takes away sockets. It imports only the standard library, since it starts in an empty environment.
"""

import ctypes
import errno
import json
import os
import platform
import resource
import signal
import struct
import sys
from pathlib import Path

# linux/landlock.h
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
GET_VERSION = PATH_BENEATH = 1
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, MAKE_CHAR, MAKE_BLOCK, TRUNCATE = (1 << n for n in (0, 1, 2, 3, 6, 11, 14))
EVERY_RIGHT = (1 << 15) - 1
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE
RIGHTS = {"read": EXECUTE | READ_FILE | READ_DIR, "write": EVERY_RIGHT & ~(MAKE_CHAR | MAKE_BLOCK)}
SCOPE_SIGNALS = 1 << 1
TRUNCATE_VERSION, SCOPE_VERSION = 3, 6

# linux/prctl.h, linux/capability.h, linux/seccomp.h and linux/filter.h
SET_PARENT_DEATH_SIGNAL, SET_SECCOMP, SET_NO_NEW_PRIVILEGES, FILTER_MODE = 1, 22, 38, 2
CAPABILITIES_VERSION = 0x20080522
LOAD, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
ALLOW, REFUSE, X32_CALLS = 0x7FFF0000, 0x00050000 | errno.EPERM, 0x40000000
# Sockets would reach our database and broker, and io_uring can open them too. A process that left its group would
# outlive the time limit. The kernel's key rings may hold our user's secrets.
ARCHITECTURES = {
    "x86_64": (0xC000003E, {"socket": 41, "io_uring_setup": 425, "setpgid": 109, "setsid": 112, "keyctl": 250}),
    "aarch64": (0xC00000B7, {"socket": 198, "io_uring_setup": 425, "setpgid": 154, "setsid": 157, "keyctl": 219}),
}
MAX_FILE_BYTES = 2**30


def available() -> bool:
    return platform.system() == "Linux" and platform.machine() in ARCHITECTURES and _version() >= TRUNCATE_VERSION


def confine(rules: dict[str, list[str]]) -> None:
    _call("prctl", SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
    _call("prctl", SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _restrict_files(rules)
    _restrict_system_calls()
    _call("capset", struct.pack("Ii", CAPABILITIES_VERSION, 0), bytes(24))  # Root keeps none of its powers.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)


def _restrict_files(rules: dict[str, list[str]]) -> None:
    handled = struct.pack("QQQ", EVERY_RIGHT, 0, SCOPE_SIGNALS if _version() >= SCOPE_VERSION else 0)
    ruleset = _call("syscall", CREATE_RULESET, handled, len(handled), 0)
    for access, paths in rules.items():
        for path in filter(Path.exists, map(Path, paths)):
            rights = RIGHTS[access] if path.is_dir() else RIGHTS[access] & FILE_RIGHTS
            _call("syscall", ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, os.open(path, os.O_PATH)), 0)
    _call("syscall", RESTRICT_SELF, ruleset, 0)


def _restrict_system_calls() -> None:
    architecture, refused = ARCHITECTURES[platform.machine()]
    refuse = (RETURN, 0, 0, REFUSE)
    steps = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, architecture), refuse]
    steps += [(LOAD, 0, 0, 0), (IF_AT_LEAST, 0, 1, X32_CALLS), refuse]
    for number in refused.values():
        steps += [(IF_EQUAL, 0, 1, number), refuse]
    steps.append((RETURN, 0, 0, ALLOW))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", SET_SECCOMP, FILTER_MODE, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0)


def _version() -> int:
    try:
        return _call("syscall", CREATE_RULESET, 0, 0, GET_VERSION)
    except OSError:
        return 0


def _call(function: str, *arguments: int | bytes) -> int:
    values = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = ctypes.CDLL(None, use_errno=True)[function](*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


if __name__ == "__main__":
    try:
        confine(json.loads(sys.argv[1]))
        os.execv(sys.argv[2], sys.argv[2:])
    except (OSError, ValueError) as error:
        sys.exit(f"The command was not run, as it could not be confined: {error}")
