"""A host loads no library that a small store can do without."""

from processes import host_of

import longhold


def test_a_host_writes_and_reads_parquet_without_pandas(tmp_path):
    with longhold.open(tmp_path / "store", embedder=None, runtime="local") as store:
        store.remember("Dana drinks green tea", vector=[1, 2, 3])
        store.shutdown()
    with longhold.open(tmp_path / "store", runtime="local") as store:
        store.verify()
        mapped = " ".join(each.path for each in host_of(store.path).memory_maps())
    assert "/pyarrow/_parquet" in mapped and "/pandas/" not in mapped
