"""cluster.yaml is only read here. Its commands are never run."""

import subprocess

import pytest
import yaml
from jsonschema import ValidationError
from local_cluster import CLUSTER_YAML
from ray.autoscaler._private.util import prepare_config, validate_config


@pytest.fixture
def config():
    """With Ray's defaults filled in."""
    return prepare_config(yaml.safe_load(CLUSTER_YAML.read_text()))


def test_rays_schema_takes_it(config):
    validate_config(config)
    with pytest.raises(ValidationError):
        validate_config(config | {"max_worker": 4})


def test_no_port_is_open_to_the_world(config):
    assert config["auth_mode"] == "token" and config["provider"]["use_internal_ips"]
    assert "0.0.0.0" not in str(config)
    for node_type in config["available_node_types"].values():
        [interface] = node_type["node_config"]["NetworkInterfaces"]
        assert interface["Groups"] and interface["AssociatePublicIpAddress"] is False


@pytest.mark.parametrize("role", ["head", "worker"])
def test_a_node_installs_longhold_and_mounts_the_storage_before_ray_starts(config, role):
    commands = [*config[f"{role}_setup_commands"], *config[f"{role}_start_ray_commands"]]
    script = "\n".join(commands)
    assert script.index("pip install ~/longhold") < script.index("mount -t nfs4") < script.index("ray start")
    for command in commands:
        subprocess.run(["bash", "-n"], input=command, text=True, check=True)  # its syntax only
