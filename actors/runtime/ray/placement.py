"""Which nodes of a Ray cluster may run a store's actors: only those that see its folder."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from longhold.actors.runtime.hold import Notice, holder
from longhold.actors.runtime.protocol import Gone
from longhold.actors.runtime.ray.presence import NAMESPACE, listens
from longhold.actors.runtime.software import this_software
from longhold.adapters.storage import settings_file
from longhold.domain.errors import InvalidInput, Unavailable

_ANSWER_SECONDS = 10.0
_RAY_SESSION = re.compile(r"/session_\d{4}-\d\d-\d\d_[\d_-]+(/|$)")
Nodes = dict[str, str]  # by id, where each one's raylet listens


def on(node: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node, soft=False)


def this_node() -> str:
    return str(ray.get_runtime_context().get_node_id())


def all_nodes() -> dict[str, bool]:
    """Each node that the cluster has had, and whether it is alive."""
    return {node["NodeID"]: node["Alive"] for node in ray.nodes()}


def living_nodes() -> Nodes:
    living = (node for node in ray.nodes() if node["Alive"])
    return {node["NodeID"]: f"{node['NodeManagerAddress']}:{node['NodeManagerPort']}" for node in living}


def router_node(folder: Path) -> str:
    """Chooses the router's node: this one if it sees the store, or else one that does.

    A new store starts only if no node has one at that path, and no lost node had.
    """
    if _RAY_SESSION.search(str(folder)):
        raise InvalidInput(
            f"{folder} is among Ray's temporary files, as a job's working folder is, and Ray would delete "
            "the store: give an absolute path, on storage that lasts"
        )
    here, has_store = this_node(), partial(os.path.isfile, folder / settings_file.NAME)
    if has_store():
        return here
    others = {node: address for node, address in living_nodes().items() if node != here}
    answers = _ask(others, has_store)
    if seeing := [node for node, answer in answers.items() if answer]:
        return seeing[0]
    if silent := [others[node] for node in others.keys() - answers.keys()]:
        raise Gone(f"the node at {silent[0]} may have the folder, and does not answer")
    former: Nodes = ray.get(_registry().get.remote(os.fsencode(folder))) if len(all_nodes()) > 1 else {}
    if not former or here in former or any(folder.glob("*")):  # the last: a restore, or a store's remains
        return here
    if witnesses := former.keys() & others.keys():  # they would see it, so it has been deleted
        return str(min(witnesses))
    raise Unavailable(
        f"no node sees the store in {folder}: the cluster has lost the node that had it "
        f"({', '.join(sorted(set(former.values())))}). Bring it back, or restore the store from a backend"
    )


def nodes_sharing(folder: Path) -> list[str]:
    """For the router: its own node, then those that see the very folder that it holds."""
    here, living = this_node(), living_nodes()
    others = {node: address for node, address in living.items() if node != here}
    if not others:
        return [here]
    answers = _ask(others, partial(_shares, folder, holder(folder)))
    sharing = [here, *(node for node, answer in answers.items() if answer)]
    hosts = {node: living[node] for node in sharing if node in living}
    ray.get(_registry().put.remote(os.fsencode(folder), hosts))
    return sharing


def _registry() -> Any:
    """An actor that remembers which nodes saw each folder. On the head, it lasts as long as the cluster."""

    class Registry:  # a local class travels by value, so the head needs no Longhold
        def __init__(self) -> None:
            self._nodes: dict[bytes, Nodes] = {}

        def get(self, folder: bytes) -> Nodes:
            return self._nodes.get(folder, {})

        def put(self, folder: bytes, nodes: Nodes) -> None:
            self._nodes[folder] = nodes

    remote: Any = ray.remote
    options = {"name": "folders", "namespace": NAMESPACE, "lifetime": "detached", "get_if_exists": True}
    return (
        remote(num_cpus=0, resources={"node:__internal_head__": 0.001})(Registry).options(**options).remote()
    )


def _shares(folder: Path, router: Notice | None) -> bool:
    """Whether this node sees the router's locked notice. A copy, or a mount without locks, does not."""
    return router is not None and holder(folder) == router and router.software == this_software()


def _ask(nodes: Nodes, question: Callable[[], bool]) -> dict[str, bool]:
    """The answers of the nodes that give one in time."""
    calls = {
        node: _answer.options(scheduling_strategy=on(node)).remote(question)
        for node, address in sorted(nodes.items())
        if listens(address)  # Ray takes seconds to notice that a node has died
    }
    answers, deadline = {}, time.monotonic() + _ANSWER_SECONDS
    for node, reference in calls.items():
        with suppress(RayError):
            answers[node] = ray.get(reference, timeout=max(deadline - time.monotonic(), 0.1))
    return answers


# A lambda travels by value, so a node needs no Longhold to say whether it has a file.
_answer: Any = ray.remote(num_cpus=0, max_retries=0)(lambda question: question())
