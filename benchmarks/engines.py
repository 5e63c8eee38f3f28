"""Longhold and its peers behind one interface. Every search returns text and metadata."""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

import longhold

K = 10
GROUPS = 100  # each row's metadata has one of these numbers, and a filter keeps those below a bound


def group_of(rows):
    return rows * 37 % GROUPS


def vector_column(vectors):
    return pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), vectors.shape[1])


def vector_table(texts, vectors):
    """Records for Longhold, with their rows' numbers as ids."""
    rows = np.arange(len(texts))
    metadata = pa.StructArray.from_arrays([pa.array(group_of(rows))], ["group"])
    return pa.table(
        {"id": rows.astype(str), "text": texts, "metadata": metadata, "vector": vector_column(vectors)}
    )


class Engine:
    efforts = (None,)  # search settings, from the cheapest to the most thorough
    hybrid = ask = None  # `ask` embeds the question too

    def __init__(self, folder: Path):
        self.folder = folder

    def set_effort(self, effort):
        self.effort = effort

    def search_many(self, vectors):
        return [self.search(vector, None) for vector in vectors]

    def close(self):
        pass


class Longhold(Engine):
    name = "Longhold"

    def open(self, dimensions):
        self.store = longhold.open(self.folder)
        self.store.count()  # its actors are up, as a server would be

    def load(self, texts, vectors):
        self.store.remember_many(vector_table(texts, vectors))
        self.store.sync()

    def search(self, vector, below):
        where = None if below is None else {"metadata.group": {"$lt": below}}
        return [hit.memory.id for hit in self.store.recall(vector=vector, where=where)]

    def search_many(self, vectors):
        return [[hit.memory.id for hit in hits] for hits in self.store.recall_many(vectors=vectors)]

    def hybrid(self, text, vector):
        return self.store.recall(text, vector=vector)

    def ask(self, text):
        return self.store.recall(text)

    def write(self, row, text, vector):
        self.store.remember(text, id=str(row), vector=vector, metadata={"group": group_of(row)})

    def close(self):
        self.store.shutdown()


class Chroma(Engine):
    name = "Chroma embedded"
    efforts = (40, 60, 80, 100, 150, 200, 400)

    def open(self, dimensions):
        self.collection = self.connect().get_or_create_collection(
            "bench", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

    def connect(self):
        import chromadb

        self.client = chromadb.PersistentClient(self.folder, chromadb.Settings(anonymized_telemetry=False))
        return self.client

    def load(self, texts, vectors):
        for start in range(0, len(texts), 5000):
            rows = range(start, min(start + 5000, len(texts)))
            metadata = [{"group": group_of(row)} for row in rows]
            self.collection.add(list(map(str, rows)), vectors[rows], metadata, texts[start : rows.stop])

    def set_effort(self, effort):
        if self.collection.configuration["hnsw"]["ef_search"] != effort:
            self.collection.modify(configuration={"hnsw": {"ef_search": effort}})
            self.close()  # an index that is loaded keeps its old setting
            self.open(None)

    def search(self, vector, below):
        where = None if below is None else {"group": {"$lt": below}}
        return self.collection.query([vector], n_results=K, where=where)["ids"][0]

    def search_many(self, vectors):
        return self.collection.query(vectors, n_results=K)["ids"]

    def ask(self, text):
        return self.collection.query(self.model([text]), n_results=K)

    @cached_property
    def model(self):
        import chromas_model

        chromas_model.lay_out_model(root := self.folder.with_suffix(".model"))
        return chromas_model.embedding_function(root)

    def write(self, row, text, vector):
        self.collection.add([str(row)], [vector], [{"group": group_of(row)}], [text])

    def close(self):
        self.client.close()


class ChromaServer(Chroma):
    name = "Chroma server"

    def connect(self):
        import chromadb

        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = port = free.getsockname()[1]
        command = [Path(sys.executable).with_name("chroma"), "run", "--path", self.folder]
        self.server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)], stdout=subprocess.DEVNULL
        )
        for _ in range(600):
            with suppress(ValueError):
                return chromadb.HttpClient(
                    "127.0.0.1", port, settings=chromadb.Settings(anonymized_telemetry=False)
                )
            time.sleep(0.1)
        raise RuntimeError("Chroma's server did not start")

    def close(self):
        self.server.terminate()
        self.server.wait()


class LanceDB(Engine):
    name = "LanceDB"
    efforts = (
        (40, 0),
        (60, 0),
        (100, 0),
        (60, 2),
        (100, 2),
        (150, 2),
        (250, 2),
        (400, 2),
        (800, 2),
        (1600, 2),
        "exact",
    )

    def open(self, dimensions):
        import lancedb

        vector = pa.list_(pa.float32(), dimensions)
        schema = pa.schema({"id": pa.string(), "text": pa.string(), "grp": pa.int64(), "vector": vector})
        self.table = lancedb.connect(self.folder).create_table("bench", schema=schema, exist_ok=True)

    def load(self, texts, vectors):
        from lancedb import index

        rows = np.arange(len(texts))
        self.table.add(
            pa.table([rows.astype(str), texts, group_of(rows), vector_column(vectors)], self.table.schema)
        )
        self.table.create_index("vector", config=index.HnswSq(distance_type="cosine"))
        self.table.create_index("grp", config=index.Bitmap())
        self.table.create_index("text", config=index.FTS())

    def search(self, vector, below):
        query = self.tuned(self.table.search(vector)).select(["id", "text", "grp", "_distance"])
        query = query if below is None else query.where(f"grp < {below}", prefilter=True)
        return [row["id"] for row in query.to_list()]

    def search_many(self, vectors):
        found = [[] for _ in vectors]
        for row in (
            self.tuned(self.table.search(list(vectors))).select(["id", "text", "grp", "_distance"]).to_list()
        ):
            found[row["query_index"]].append(row["id"])
        return found

    def hybrid(self, text, vector):
        query = self.table.search(query_type="hybrid").vector(vector).text(text)
        return self.tuned(query).select(["id", "text", "grp"]).to_list()

    def tuned(self, query):
        query = query.distance_type("cosine").limit(K)
        if self.effort == "exact":
            return query.bypass_vector_index()
        ef, refine = self.effort
        return query.ef(ef).refine_factor(refine) if refine else query.ef(ef)

    def write(self, row, text, vector):
        self.table.add([{"id": str(row), "text": text, "grp": group_of(row), "vector": vector}])


class Zvec(Engine):
    name = "zvec"
    efforts = (20, 40, 60, 80, 100, 150, 200, 300, 500, 1000, 2000)

    def open(self, dimensions):
        import zvec

        self.zvec, types = zvec, zvec.DataType
        graph = zvec.HnswIndexParam(zvec.MetricType.COSINE, m=16, ef_construction=200)
        fields = [
            zvec.FieldSchema("text", types.STRING),
            zvec.FieldSchema(
                "grp", types.INT64, index_param=zvec.InvertIndexParam(enable_range_optimization=True)
            ),
        ]
        schema = zvec.CollectionSchema(
            "bench", fields, zvec.VectorSchema("vector", types.VECTOR_FP32, dimensions, graph)
        )
        path = str(self.folder)
        self.collection = zvec.open(path) if self.folder.exists() else zvec.create_and_open(path, schema)

    def load(self, texts, vectors):
        for start in range(0, len(texts), 1000):
            rows = range(start, min(start + 1000, len(texts)))
            self.collection.insert([self.document(row, texts[row], vectors[row]) for row in rows])
        self.collection.optimize()

    def document(self, row, text, vector):
        return self.zvec.Doc(
            str(row), vectors={"vector": vector}, fields={"text": text, "grp": group_of(row)}
        )

    def search(self, vector, below):
        query = self.zvec.Query("vector", vector=vector, param=self.zvec.HnswQueryParam(ef=self.effort))
        found = self.collection.query(query, topk=K, filter=None if below is None else f"grp < {below}")
        return [document.id for document in found]

    def write(self, row, text, vector):
        self.collection.insert(self.document(row, text, vector))

    def close(self):
        del self.collection


ENGINES = {
    "longhold": Longhold,
    "chroma": Chroma,
    "chroma-server": ChromaServer,
    "lancedb": LanceDB,
    "zvec": Zvec,
}
