"""A stream that stays open and commits again and again: the fast way to write continuously."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from .connection import Connection
from .errors import Invalid
from .replies import Receipt
from .requests import SaveRequest
from .rows import ArrowStream, Rows
from .upload import Upload


class Writer:
    """Made by `Client.writer`. Any error closes it, and discards the rows since its last commit.

    A `with` block that ends without an exception commits what is left.
    """

    def __init__(self, connection: Connection, request: SaveRequest) -> None:
        self.receipt: Receipt | None = None
        """That of the last commit."""
        self._connection = connection
        self._request = request
        self._upload: Upload | None = None
        self._is_pending = False
        self._is_closed = False

    def write(self, data: ArrowStream) -> None:
        """Sends rows. All must have the schema of the first."""
        with self._closing_on_error():
            rows = Rows(data, keep=False)
            self._upload = self._upload or Upload(self._connection, self._request, rows.schema)
            if not rows.schema.equals(self._upload.schema):
                raise Invalid(
                    f"all writes need the first one's schema:\n{self._upload.schema}\n"
                    f"This one has:\n{rows.schema}"
                )
            self._is_pending = True
            self._upload.write(rows)

    def commit(self, idempotency_key: str | None = None) -> Receipt:
        """Commits the rows since the last commit, and returns once they are on disk."""
        with self._closing_on_error():
            if self._upload is None:
                raise Invalid("nothing was written: write first, even a table with no rows")
            self.receipt = Receipt.from_json(self._upload.commit(idempotency_key))
            self._is_pending = False
            return self.receipt

    def close(self) -> None:
        """Discards the rows since the last commit."""
        upload, self._upload, self._is_closed = self._upload, None, True
        self._is_pending = False
        if upload:
            upload.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if raised is None and self._is_pending:
            self.commit()
        self.close()

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        if self._is_closed:
            raise Invalid("the writer is closed: make another")
        try:
            yield
        except BaseException:
            self.close()
            # Even if the block catches this, it must not end as if its rows were saved.
            self._is_pending = True
            raise
