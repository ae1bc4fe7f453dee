"""Open a store on SQLite or PostgreSQL, and bring its layout up to date."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeAlias, cast

from sqlalchemy import Connection, Engine, NullPool, QueuePool, Table, create_engine, event, inspect, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError, ProgrammingError

from aerosource.errors import InputError, ServerError, StoreChangedError
from aerosource.store import write_ahead_log
from aerosource.store.location import is_url, store_location
from aerosource.store.sqlite_file import LOCK_TIMEOUT, ReadOnlyFile, WritableFile, why_unwritable
from aerosource.version import __version__

MIGRATION_LOCK = 0x61_65_72_6F  # the key of PostgreSQL's advisory lock, which writers share
READ_ONLY = "25006"  # PostgreSQL's error for a write to a standby
NOT_PERMITTED, NO_SUCH_TABLE = "42501", "42P01"  # two more of its errors
# A writer whose machine dies must not keep its station locked.
_IDLE_LIMIT = "set_config('idle_in_transaction_session_timeout', '60s', true)"
# So that a server that has gone without a word is noticed within half a minute.
_CONNECTION = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
_REMEDY = "If it is your store, 'aerosource restore' puts a backup in its place"
_ON_SQLITE = weakref.WeakSet["Database"]()  # this process's
_OPENING = threading.Lock()
_MIGRATIONS = Path(__file__).with_name("migrations")

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

Upsert: TypeAlias = "postgresql.Insert | sqlite.Insert"


class Database:
    """One store's transactions. A failed migration leaves the store as it was.

    Parameters
    ----------
    location
        An SQLite file or a URL.
    create
        Make the store if there is none. It must then be writable.
    migrate
        Without this, it stays in the layout that it has, which is then `layout`.
    read_only
        Leave an SQLite file as it is, to the byte, though it could be written.
    """

    def __init__(self, location: str, create: bool, migrate: bool = True, read_only: bool = False) -> None:
        self.location = location = store_location(location)
        self._resources = ExitStack()
        # Also at exit: SQLite's connections must close in the right order.
        self._close = weakref.finalize(self, self._resources.close)
        self._file: WritableFile | ReadOnlyFile | None = None
        self._unwritable = "it was opened only to be read" if read_only else ""
        self._identity: str | None = None
        self.layout = _layouts()[0]
        try:
            if is_url(location):
                self._open_postgresql(location)
            else:
                self.name = location
                self._open_sqlite(Path(location), create)
            self.layout_found = self._settle_layout(create, migrate)
        except (DBAPIError, sqlite3.Error, OSError) as error:
            self.close()
            remedy = f". {_REMEDY}" if _is_damage(getattr(error, "orig", error)) else ""
            raise InputError(f"{self.name}: cannot be opened as a store: {cause_of(error)}{remedy}") from None
        except (InputError, ServerError) as error:
            self.close()
            if self._file:
                raise InputError(str(error)) from None
            raise

    def close(self) -> None:
        self._close()

    def _close_if_changed(self) -> None:
        try:
            if self._file:
                self._file.check()
        except StoreChangedError:
            self.close()

    def _open_postgresql(self, location: str) -> None:
        url = make_url(location)
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self._writer: Engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={key: value for key, value in _CONNECTION.items() if key not in url.query},
            isolation_level="READ COMMITTED",
            hide_parameters=True,
        )
        self._resources.callback(self._writer.dispose)
        self._reader: Engine = self._writer.execution_options(isolation_level="REPEATABLE READ")
        event.listen(self._writer, "handle_error", partial(_name_the_cause, self.name))

    def _open_sqlite(self, path: Path, create: bool) -> None:
        if path.is_dir():
            raise InputError(f"{path} is a folder; name the store's file, such as {path / 'aerosource.db'}")
        if not (create or path.exists()):
            raise InputError(f"{path}: there is no store yet; 'aerosource run' makes it")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; choose another place with `store`") from None
        with _OPENING:
            # Connections of one process share their index of a file's log, though it may be out of date.
            for other in _ON_SQLITE:
                if other.name == self.name:
                    other._close_if_changed()
            _ON_SQLITE.add(self)
        self._unwritable = self._unwritable or why_unwritable(path.resolve())
        if create:
            self._refuse_if_unwritable()
        self._connect_to(ReadOnlyFile(path) if self._unwritable else WritableFile(path, create))

    def _connect_to(self, file: WritableFile | ReadOnlyFile) -> None:
        self._file = self._resources.enter_context(closing(file))
        pool = QueuePool if isinstance(file, WritableFile) else NullPool
        self._reader = create_engine("sqlite://", creator=file.connect, poolclass=pool, hide_parameters=True)
        self._resources.callback(self._reader.dispose)
        self._writer = self._reader.execution_options(writing=True)
        event.listen(self._reader, "begin", _begin_on_sqlite)
        event.listen(self._reader, "handle_error", partial(_name_the_cause, self.name))

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction that sees one moment."""
        with self._transaction(self._reader) as connection:
            self._check_layout(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """On SQLite this takes the write lock at once, and so never fails to upgrade to it."""
        self._refuse_if_unwritable()
        with self._transaction(self._writer) as connection:
            if not self._file:
                connection.exec_driver_sql(
                    f"SELECT {_IDLE_LIMIT}, pg_advisory_xact_lock_shared({MIGRATION_LOCK})"
                )
            self._check_layout(connection)
            yield connection

    @contextmanager
    def replacing(self) -> Iterator[Connection]:
        """On PostgreSQL, a transaction that holds all writers off. Once it commits, every user stops."""
        with self._transaction(self._writer) as connection:
            _hold_writers_off(connection)
            self._check_layout(connection)
            yield connection
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = version_num")

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Connection]:
        if not (file := self._file):
            with engine.begin() as connection:
                yield connection
            return
        file.check()
        driver = None
        try:
            with engine.begin() as connection:
                driver = cast(sqlite3.Connection, connection.connection.driver_connection)
                changes_before = driver.total_changes
                yield connection
                if changed := driver.total_changes != changes_before:
                    write_ahead_log.stamp(driver)
                    file.check()
        finally:  # Whatever else went wrong, a file that has changed is its likely cause.
            file.check(driver)
        if changed:
            file.committed()

    def _refuse_if_unwritable(self) -> None:
        if self._unwritable:
            raise InputError(f"the store {self.name} cannot be written: {self._unwritable}")

    def _check_layout(self, connection: Connection) -> None:
        """A newer release may migrate the store while this process runs, or a backup may be restored."""
        layout, identity = self._layout_and_identity(connection)
        if (layout, identity) != (self.layout, self._identity):
            self._refuse_if_newer(layout)
            raise StoreChangedError(f"{self.name} was restored or replaced")

    def _layout_and_identity(self, connection: Connection) -> tuple[str | None, str | None]:
        """PostgreSQL's xmin is the transaction that wrote the row, so any restore changes it."""
        query = f"SELECT version_num, {'NULL' if self._file else 'xmin::text'} FROM alembic_version"
        try:
            layout, identity = connection.exec_driver_sql(query).first() or (None, None)
        except ProgrammingError as error:
            if getattr(error.orig, "sqlstate", None) != NO_SUCH_TABLE:
                raise
            return None, None
        return layout, identity

    def _refuse_if_newer(self, layout: str | None) -> None:
        if layout is not None and layout not in _layouts():
            raise InputError(
                f"{self.name} was written by a newer aerosource: it has layout {layout}, and this release "
                f"({__version__}) knows those up to {_layouts()[0]}. It is left untouched; upgrade to open it"
            )

    def _settle_layout(self, create: bool, migrate: bool) -> str | None:
        """Returns the layout that the store had. A new one has none."""
        with self._transaction(self._reader) as connection:
            found = self._layout_of(connection)
        if found is None and (self._unwritable or not migrate or (self._file and not create)):
            raise InputError(f"{self.name} is empty: it holds no store. {_REMEDY}")
        if found and not migrate:
            self.layout = found
        elif found != self.layout:
            if self._file and self._unwritable:
                self._go_on_with_a_copy()
            found = self._migrate()
        with self._transaction(self._reader) as connection:
            _, self._identity = self._layout_and_identity(connection)
        if self._file:
            self._file.watch()
        return found

    def _go_on_with_a_copy(self) -> None:
        """An older layout that cannot be written is migrated, and read, in a temporary folder."""
        copy = Path(self._resources.enter_context(TemporaryDirectory(prefix="aerosource-")), "store.db")
        with self._transaction(self._reader) as connection, closing(sqlite3.connect(copy)) as target:
            cast(sqlite3.Connection, connection.connection.driver_connection).backup(target)
        self._connect_to(WritableFile(copy, create=False))

    def _migrate(self) -> str | None:
        with self._transaction(self._writer) as connection:
            if not self._file:
                connection.exec_driver_sql(f"SELECT {_IDLE_LIMIT}")
                _hold_writers_off(connection)
            layout = self._layout_of(connection)
            try:
                build_layout(connection, self.layout)
            except Exception as error:
                raise (ServerError if isinstance(error, ServerError) else InputError)(
                    f"{self.name} could not be brought to layout {self.layout}, and is as it was: "
                    f"{cause_of(error)}"
                ) from None
            return layout

    def _layout_of(self, connection: Connection) -> str | None:
        tables = inspect(connection).get_table_names()
        layout = self._layout_and_identity(connection)[0] if "alembic_version" in tables else None
        self._refuse_if_newer(layout)
        if layout is None and tables:
            raise InputError(f"{self.name} is a database of something else, and not a store")
        return layout


def build_layout(connection: Connection, layout: str) -> None:
    """Run the migrations up to this one, in the connection's transaction."""
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    migrations = Config(attributes={"connection": connection})
    migrations.set_main_option("script_location", "aerosource.store:migrations")
    command.upgrade(migrations, layout)


def cause_of(error: BaseException) -> str:
    """The database's own words, in one line."""
    return " ".join(str(error.orig if isinstance(error, DBAPIError) else error).split())


@cache
def _layouts() -> list[str]:
    """Newest first. A migration's file begins with the layout that it builds."""
    return sorted((path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py")), reverse=True)


def _begin_on_sqlite(connection: Connection) -> None:
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN"
    )


def _hold_writers_off(connection: Connection) -> None:
    connection.exec_driver_sql(f"SELECT set_config('lock_timeout', '{LOCK_TIMEOUT}s', true)")
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")


def _is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT


def _name_the_cause(name: str, context: ExceptionContext) -> None:
    """Tell an outage, which passes, from what a person must put right."""
    error = context.original_exception
    state, code = getattr(error, "sqlstate", None), getattr(error, "sqlite_errorcode", 0) & 0xFF
    if state == NOT_PERMITTED or code == sqlite3.SQLITE_READONLY:
        raise InputError(f"the store {name} does not allow this: {cause_of(error)}")
    if _is_damage(error):
        raise InputError(f"{name} is damaged: {cause_of(error)}. {_REMEDY}")
    if state == READ_ONLY:
        context.is_disconnect = True  # a new connection may reach the server that has taken over
    if context.is_disconnect or isinstance(context.sqlalchemy_exception, OperationalError | InterfaceError):
        raise ServerError(f"the store {name}: {cause_of(error)}")


@cache
def inserter(dialect: str, table: Table) -> Upsert:
    """An insert that can be told what to do on a conflict."""
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


@cache
def overwriting(dialect: str, table: Table) -> Upsert:
    statement = inserter(dialect, table)
    rest = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=rest)


@cache
def adding_new(dialect: str, table: Table) -> Upsert:
    return inserter(dialect, table).on_conflict_do_nothing()
