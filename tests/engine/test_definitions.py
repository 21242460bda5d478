"""The files in cluster/, against Ray's and Kubernetes' schemas."""

import json
from importlib import metadata, resources
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

FOLDER = Path(__file__).parents[2] / "cluster"


def definition(name):
    return yaml.safe_load((FOLDER / name).read_text())


def test_the_virtual_machines():
    cluster = definition("aws.yaml")
    jsonschema.validate(
        cluster, json.loads((resources.files("ray") / "autoscaler/ray-schema.json").read_text())
    )
    assert cluster["provider"]["use_internal_ips"]
    assert "--env RAY_AUTH_MODE=token" in cluster["docker"]["run_options"]
    for node in cluster["available_node_types"].values():
        (interface,) = node["node_config"]["NetworkInterfaces"]
        assert interface["Groups"]
        assert interface["AssociatePublicIpAddress"] is False
    assert cluster["available_node_types"]["gpu"]["resources"] == {"CPU": 0}


def test_the_head_may_launch_workers_with_their_role():
    role = definition("aws.yaml")["available_node_types"]["cpu"]["node_config"][
        "IamInstanceProfile"
    ]
    statements = json.loads((FOLDER / "aws-head-policy.json").read_text())["Statement"]
    (passing,) = [each for each in statements if each["Action"] == "iam:PassRole"]
    assert passing["Resource"].endswith(f":role/{role['Name']}")
    assert any("ec2:RunInstances" in each["Action"] for each in statements)


@pytest.mark.parametrize("name", ["raycluster.yaml", "rayjob.yaml"])
def test_the_kubernetes_manifests(name):
    spec = definition(name)["spec"]
    spec = spec.get("rayClusterSpec", spec)
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}} | group["template"]
        kubernetes_validate.validate(pod, "1.33", strict=True)
    assert (spec["authOptions"]["mode"], spec["headGroupSpec"]["serviceType"]) == (
        "token",
        "ClusterIP",
    )
    assert spec["workerGroupSpecs"][-1]["rayStartParams"] == {"num-cpus": "0"}
    assert spec["rayVersion"] == metadata.version("ray")
    assert f"rayproject/ray:{spec['rayVersion']}-" in (FOLDER / "Dockerfile").read_text()
