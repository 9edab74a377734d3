"""One adapter for each system. To add one, subclass Peer and list it in DEFAULT."""

from peers.arrow import PyArrow
from peers.base import Peer
from peers.duck import DuckDB, LazyDuckDB
from peers.lakes import Delta, Lance
from peers.postgres import Postgres
from peers.served import (
    ServedDuckDB,
    ServedLazyDuckDB,
    ServedLazySQLite,
    ServedPyArrow,
    ServedSQLite,
)
from peers.sqlite import LazySQLite, SQLite
from peers.tabledock import Tabledock

SERVED = (Tabledock, Postgres, ServedDuckDB, ServedSQLite, ServedPyArrow)
DEFAULT = (*SERVED, DuckDB, Delta, Lance, PyArrow)
EXTRA = (ServedLazyDuckDB, ServedLazySQLite, SQLite, LazyDuckDB, LazySQLite)  # only when named
PEERS: dict[str, type[Peer]] = {peer.name: peer for peer in DEFAULT + EXTRA}
