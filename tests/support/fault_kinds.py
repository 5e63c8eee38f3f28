"""Faults of Redis. Each is a block, in which the fault lasts and after which its cause is gone."""

import random
from contextlib import contextmanager


@contextmanager
def killed(redis):
    """It comes back empty."""
    redis.kill()
    (redis.folder / "dump.rdb").unlink(missing_ok=True)
    yield
    redis.start()


@contextmanager
def hung(redis):
    redis.pause()
    yield
    redis.resume()


@contextmanager
def out_of_memory(redis):
    with redis.client() as client:
        client.config_set("maxmemory", 1)
        yield
        client.config_set("maxmemory", 0)


@contextmanager
def restarted_empty(redis):
    with killed(redis):
        pass
    yield


@contextmanager
def restarted_from_old_snapshot(redis):
    with redis.client() as client:
        client.save()
    yield
    redis.kill()
    redis.start()


@contextmanager
def flushed(redis):
    with redis.client() as client:
        client.flushall()
    yield


@contextmanager
def robbed_of_a_key(redis):
    with redis.client() as client:
        if keys := sorted(client.keys()):
            client.delete(random.choice(keys))
    yield


@contextmanager
def robbed_of_events(redis):
    with redis.client() as client:
        for key in client.keys("*:events"):
            fields = sorted(set(client.hkeys(key)) - {b"manifest"})
            for field in random.sample(fields, min(3, len(fields))):
                client.hdel(key, field)
    yield


OF_REDIS = (
    killed, hung, out_of_memory, restarted_empty, restarted_from_old_snapshot, flushed, robbed_of_a_key,
    robbed_of_events,
)  # fmt: skip
