"""Writes and reads one of cold storage's data files."""

import re
import secrets

import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from longhold.adapters.backends.folders import Folder
from longhold.adapters.backends.parquet_layout import DataFile
from longhold.adapters.transfer.tables import SCHEMA, with_later_columns

is_data_file = re.compile(r"events-\d{12,}-\d{12,}-[0-9a-f]{16}\.parquet").fullmatch

# Vectors do not compress, and are left out by not being named.
_COMPRESSED = dict.fromkeys([*SCHEMA.names, "tags.list.element", "sources.list.element"], "zstd")


def write_file(folder: Folder, table: pa.Table) -> DataFile:
    import pyarrow.parquet as pq  # slow to import, and opening a store seldom needs it

    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression=_COMPRESSED,
        use_dictionary=["namespace", "tier", "kind", "session", "speaker"],
        write_statistics=["number", "namespace", "created_at", "recorded_at"],
        write_page_checksum=True,
    )
    content = memoryview(sink.getvalue())
    first, last = table["number"][0].as_py(), table["number"][-1].as_py()
    name = f"events-{first:012}-{last:012}-{secrets.token_hex(8)}.parquet"
    folder.write(name, content)
    return DataFile(name, first, last, len(table), table.nbytes, len(content), xxh3_64_hexdigest(content))


def read_file(folder: Folder, file: DataFile) -> pa.Table | None:
    """None if it is missing or damaged. Page checksums would not cover the footer, so we have a digest."""
    import pyarrow.parquet as pq

    content = folder.read(file.name)
    if content is None or xxh3_64_hexdigest(content) != file.digest:
        return None
    table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    return with_later_columns(table).select(SCHEMA.names).cast(SCHEMA)
