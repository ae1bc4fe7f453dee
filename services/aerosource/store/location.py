"""Tell a store's file from its URL, and refuse what is neither. No message repeats the text.

A mistyped URL would otherwise become the name of a new, empty SQLite file, with the password in it.
"""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from aerosource.errors import InputError

COMPANIONS = "-wal", "-shm", "-journal"  # the files that SQLite keeps beside a database
_SQLITE = "sqlite:///"
_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://")
# As SQLAlchemy divides it. A user's name may hold an @, and a password may not.
_AFTER_SCHEME = re.compile(
    r"([^:/=\s]*(?P<password>:[^@]*)?@)?(?P<server>[^/?]*)(/(?P<database>[^?]*))?(\?(?P<options>.*))?",
    re.DOTALL,
)
_SERVER = re.compile(r"(\[[\w:.%]+\]|[^:@=;&\s]*)(:\d+)?")
_PASSWORD = re.compile(r"(password|passwd|pwd)\s*=", re.IGNORECASE)
_BROKEN_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?(:|;|//)|://", re.IGNORECASE)
_LOGIN = re.compile(r":[^/\\]*@")
_PLAINLY_A_PATH = re.compile(r"\.{0,2}[/\\]|[A-Za-z]:[/\\]|.*\.(db|sqlite3?)$")


def is_url(location: str) -> bool:
    """Whether a location that `store_location` gave is a PostgreSQL database."""
    return "://" in location


def store_location(given: str | os.PathLike[str], parameter: str = "store", folder: Path = Path()) -> str:
    """Return PostgreSQL's URL, or the absolute path of an SQLite file.

    Parameters
    ----------
    given
        What the user wrote.
    parameter
        Its name, for the error.
    folder
        Where a relative path starts.
    """
    text = os.fspath(given)
    if scheme := _SCHEME.match(text):
        location, mistake = text, _mistake_in_url(text[scheme.end() :])
    else:
        file = text.removeprefix(_SQLITE)
        location, mistake = str((folder / file).absolute()), _mistake_in_path(file)
    if mistake:
        raise InputError(
            f"`{parameter}` is neither a file nor a URL such as postgresql://user@host/database: {mistake}. "
            "A password is best given in PGPASSWORD"
        )
    return location


def _mistake_in_url(rest: str) -> str:
    parts = _AFTER_SCHEME.fullmatch(rest)
    assert parts, "every part is optional"
    server, database, options = (parts[name] or "" for name in ("server", "database", "options"))
    if "@" in server + database or (parts["password"] and "@" in options):
        return "it has an @ out of place; in a password, write @ as %40"
    if not _SERVER.fullmatch(server):
        return "its host and port cannot be read"
    values = (unquote(option.partition("=")[2]) for option in options.split("&"))
    if "=" in database or any(_PASSWORD.search(value) for value in values):
        return "its options must follow a ?, with & between them"
    return ""


def _mistake_in_path(file: str) -> str:
    first = re.split(r"[/\\]", file)[0]
    doubtful = "" if _PLAINLY_A_PATH.match(file) else first
    if _BROKEN_SCHEME.search(file):
        return "a URL must begin with exactly postgresql://, with two slashes, and be text rather than a Path"
    if _PASSWORD.search(file) or "=" in doubtful:
        return "it is a list of keywords, as in host=… dbname=…"
    if _LOGIN.search(first) or re.search("[:@]", doubtful) or (doubtful and _LOGIN.search(file)):
        return "it looks like a server's address without postgresql://; if it is a file, begin it with ./"
    return ""
