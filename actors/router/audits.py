"""Carries the backends' daily audits over a restart, so that a large store is not read through each time."""

import time
from pathlib import Path

from longhold.actors.router.array import StorageArray
from longhold.adapters.storage.audit_file import read_audits, write_audits
from longhold.adapters.storage.journal import Journal
from longhold.domain.replication.replica import Audited


class AuditNotes:
    """Make it before the backends' first probes are reported."""

    def __init__(self, folder: Path, journal: Journal, array: StorageArray) -> None:
        self._folder, self._journal, self._array = folder, journal, array
        self._epoch = time.time() - time.monotonic()  # the plan has monotonic times, and the file has dates
        self._saved = read_audits(folder)
        for name, replica in array.replicas.items():
            if saved := self._saved.get(array.backend_pool.urls[name]):
                replica.earlier_audit = _shifted(saved, -self._epoch)

    def save(self) -> None:
        with self._journal.lock:
            plan, urls = self._array.plan, self._array.backend_pool.urls
            audits = {
                urls[name]: _shifted(audited, self._epoch)
                for name in plan.replicas
                if (audited := plan.audited(name))
            }
        if audits != self._saved:
            with self._journal.changing_files():
                write_audits(self._folder, audits)
            self._saved = audits


def _shifted(audited: Audited, seconds: float) -> Audited:
    return audited._replace(began_at=audited.began_at + seconds)
