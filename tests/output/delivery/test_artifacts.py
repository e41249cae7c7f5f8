"""`repository.oci`, with real git, a real registry and real cosign."""

import json
import subprocess
import sys
import uuid

import pytest

from stackgen.adapters.remote.pushing import OutputRegistry, WritableRegistry
from stackgen.base.errors import ExternalError
from stackgen.cli import shipping
from tests.bed import files, samples
from tests.bed.fixtures import required
from tests.bed.registry import Registry
from tests.bed.signing import Key
from tests.faults import child
from tests.features.rollout.fleet.staged import Staged
from tests.output.delivery.branches.origin import Origin
from tests.project import Project


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with required():
        registry = Registry(tmp_path_factory.mktemp("registry"))
    with registry:
        yield registry


class Place:
    """A fleet's place in the registry."""

    def __init__(self, registry):
        self.registry, self.name = registry, uuid.uuid4().hex
        self.address = f"{registry.address}/{self.name}"

    def switch(self, project, more=""):
        oci = f"oci: {{url: 'oci://{self.address}', insecure: true, {more}}}"
        project.edit("stackgen.yaml", "repository: {", f"repository: {{{oci}, ")

    def pull(self, cluster, tag="live"):
        return self.registry.pull(f"{self.name}/{cluster}", tag)

    def follows(self, origin, cluster):
        """Tells whether the artifact has exactly the files of the cluster's branch."""
        paths = origin.git("ls-tree", "-r", "--name-only", f"stackgen/{cluster}").split()
        show = ["git", "-C", origin.path, "show"]
        wanted = {path: subprocess.check_output([*show, f"stackgen/{cluster}:{path}"]) for path in paths}
        return self.pull(cluster)[1] == wanted


@pytest.fixture
def place(registry, project, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(project.root.parent / "no-logins"))
    return Place(registry)


@pytest.fixture
def origin(project, place, tmp_path):
    project.cluster("", "prod")
    place.switch(project)
    return Origin(tmp_path / "origin.git", project)


def shipped(origin, code=0):
    return json.loads(origin.ship("-o", "json", code=code).stdout)["artifacts"]


def test_each_cluster_gets_its_own_folder_and_only_changes_are_pushed(project, origin, place):
    assert shipped(origin) == ["dev", "prod"]
    source, root = project.documents("sync.yaml")
    assert (source["kind"], source["spec"]["url"]) == ("OCIRepository", f"oci://{place.address}/dev")
    assert root["spec"]["sourceRef"] == {"kind": "OCIRepository", "name": "stackgen"}
    manifest, held = place.pull("dev")
    assert place.follows(origin, "dev") and all(path.startswith("rendered/dev/") for path in held)
    revision = f"main@sha1:{origin.git('rev-parse', 'main')}"
    assert manifest["annotations"]["org.opencontainers.image.revision"] == revision

    assert shipped(origin) == []
    project.cluster("addons: {app: {values: {a: 1}}}", "prod")
    assert shipped(origin) == ["prod"] and place.pull("dev")[0] == manifest


def test_another_clone_makes_the_same_bytes(project, origin, place, registry):
    origin.ship()
    before = place.pull("dev")
    registry.push_artifact(f"{place.name}/dev", "live", {"other": "content"})
    assert origin.clone("job", "--depth=1").json("render", "--push")["artifacts"] == ["dev"]
    assert place.pull("dev") == before


def test_a_removed_cluster_is_emptied_and_a_retired_one_is_left(project, origin, place):
    origin.ship()
    before = place.pull("dev")
    project.cluster("retired: true")
    (project.root / "inventory/prod.yaml").unlink()
    project.app("values: {a: 2}")
    origin.ship("--allow-removal", "prod/*")
    assert place.pull("prod")[1] == {} and place.pull("dev") == before


def test_a_hub_has_only_the_sync_files_of_its_spokes(project, origin, place):
    project.cluster("hub: prod", "edge")
    origin.ship()
    of_spoke = {path.rpartition("/")[2] for path in place.pull("prod")[1] if "/spokes/edge/" in path}
    assert of_spoke == {"sync.yaml", "kustomization.yaml"} and place.follows(origin, "edge")
    assert project.documents("sync.yaml", "prod/spokes/edge")[0]["spec"]["url"].endswith("/edge")


def test_a_chart_from_a_stack_is_an_artifact_of_its_own(project, origin, place, helm, kustomize, monkeypatch):
    monkeypatch.setenv("PATH", f"{helm.parent}:{kustomize.parent}", prepend=":")
    files.write(project.root / "stacks/base/chart", samples.chart())
    project.app("values: {colour: red}", content="chart: {path: chart}")
    origin.ship("--deep")
    source, release = project.documents("addons/app/release.yaml")
    assert release["spec"]["chartRef"] == {"kind": "OCIRepository", "name": source["metadata"]["name"]}
    version = source["spec"]["ref"]["tag"].replace("_", "+")
    command = [helm, "template", f"oci://{place.address}/dev", f"--version={version}", "--plain-http"]
    assert b"kind: ConfigMap" in subprocess.check_output(command)
    assert "colour: red" in project.run("build", "dev", "app").stdout

    (project.root / "rendered/dev/.stackgen.json").unlink()
    (project.root / ".git").rename(project.root.parent / "no-history")
    project.run("render")  # the guard finds the chart's name in the output alone


def test_a_refused_push_leaves_the_tags_and_is_caught_up(project, origin, place, monkeypatch):
    origin.ship()
    before, send = place.pull("dev"), WritableRegistry._send

    def refuse(self, method, target, *more):
        if method == "PUT" and "/dev/blobs/" in str(target):
            raise ExternalError("the quota is used up", hint="ask for more")
        return send(self, method, target, *more)

    project.app("values: {a: 2}")
    with monkeypatch.context() as patch:
        patch.setattr(WritableRegistry, "_send", refuse)
        assert "the artifact of dev could not be pushed: the quota is used up" in origin.ship(code=4).stderr
    assert place.pull("dev") == before and place.follows(origin, "prod")
    assert shipped(origin) == ["dev"] and place.follows(origin, "dev")


def test_a_push_that_is_killed_before_its_tags_is_caught_up(project, origin, place):
    origin.ship()
    before = place.pull("dev")
    project.app("values: {a: 2}")
    project.commit()
    child.kill_at(project, "ls-remote --heads", "render", "--push", at=2)  # the first looks for a rollout
    assert origin.is_current("dev") and place.pull("dev") == before
    assert shipped(origin) == ["dev", "prod"]


def test_a_slow_job_moves_no_tag_back(project, origin, place, monkeypatch):
    origin.ship()
    upload, tag, overtaken, tagged = WritableRegistry.upload, WritableRegistry.put_manifest, [], []
    other = origin.clone("other")

    def slowly(self, artifact):
        if self._url.endswith("/dev") and not overtaken:
            overtaken.append(True)
            other.git("pull")
            other.app("values: {a: 3}")
            other.commit()
            subprocess.run(
                [sys.executable, "-m", "stackgen", "-C", other.root, "render", "--push"], check=True
            )
        upload(self, artifact)

    monkeypatch.setattr(WritableRegistry, "upload", slowly)
    monkeypatch.setattr(
        WritableRegistry, "put_manifest", lambda *given: tagged.append(given[2]) or tag(*given)
    )
    project.app("values: {a: 2}")
    origin.ship()
    assert overtaken and "live" not in tagged
    assert b"a: 3" in place.pull("dev")[1]["rendered/dev/addons/app/release.yaml"]


def test_artifacts_are_signed_before_their_tags_move(project, place, tmp_path, monkeypatch):
    with required():
        key, other = Key(tmp_path / "key"), Key(tmp_path / "other")
    place.switch(project, "verify: {secretRef: cosign}")
    origin = Origin(tmp_path / "origin.git", project)
    assert "STACKGEN_SIGNING_KEY" in origin.ship(code=2).stderr and not origin.tips()
    for name, value in (key.env | {"COSIGN_PASSWORD": "wrong"}).items():
        monkeypatch.setenv(name, value)
    assert "cosign could not sign" in origin.ship(code=4).stderr and place.pull("dev") is None
    monkeypatch.setenv("COSIGN_PASSWORD", key.env["COSIGN_PASSWORD"])
    assert shipped(origin) == ["dev"]
    artifact = place.registry.address, f"{place.name}/dev"
    assert key.has_signed(*artifact) and not other.has_signed(*artifact)
    verify = {"provider": "cosign", "secretRef": {"name": "cosign"}}
    assert project.documents("sync.yaml")[0]["spec"]["verify"] == verify


def test_waves_move_the_tags_and_a_rollback_returns_them(place, tmp_path, monkeypatch):
    fleet = Staged.begin(tmp_path / "staged")
    monkeypatch.setattr(shipping, "now", lambda: fleet.time)
    place.switch(fleet)
    fleet.merge()
    assert "names another source" in fleet.said
    fleet.finish()
    good = place.pull("canary")[1]
    fleet.merge(app=2)
    fleet.step()
    assert fleet.last["artifacts"] == ["canary"] and place.follows(fleet.origin, "canary")
    fleet.broken = {("app", 2)}
    fleet.step(code=1)
    assert place.pull("canary")[1] == good

    # On the way back to git, the clusters that have not moved still follow their artifacts.
    fleet.settings()
    fleet.merge(app=3)
    fleet.finish()
    assert all(place.follows(fleet.origin, name) for name in fleet.branches())
    fleet.merge(app=4)
    fleet.step()
    assert fleet.last["artifacts"] == []


@pytest.mark.parametrize(
    ("oci", "message"),
    [
        ("url: 'https://registry.example.com/fleet'", "not a place in a registry"),
        ("url: 'oci://bot:hunter2@registry.example.com/fleet'", "not a place in a registry"),
        ("url: 'oci://registry.example.com/fleet:live'", "not a place in a registry"),
        ("url: 'oci://registry.example.com/fleet', verify: {}", "either `secretRef` or `matchOIDCIdentity`"),
    ],
)
def test_bad_settings(project: Project, oci, message):
    project.edit("stackgen.yaml", "repository: {", f"repository: {{oci: {{{oci}}}, ")
    said = project.refused()
    assert message in said and "stackgen.yaml:" in said and "hint" in said


def test_a_name_that_no_registry_takes(project, place):
    place.switch(project)
    project.cluster("", "odd..name")
    assert "a registry can't have a repository of this cluster's name" in project.refused()


def test_a_failure_counts_while_the_registry_is_down(place, tmp_path, monkeypatch):
    fleet = Staged.begin(tmp_path / "staged")
    monkeypatch.setattr(shipping, "now", lambda: fleet.time)
    place.switch(fleet)
    fleet.merge()
    fleet.finish()
    good = place.pull("canary")[1]
    fleet.merge(app=2)
    fleet.step()
    assert "Pushed the artifact of canary" in fleet.said
    fleet.broken = {("app", 2)}

    def down(*_):
        raise ExternalError("it does not answer", hint="wait")

    with monkeypatch.context() as patch:
        patch.setattr(OutputRegistry, "manifest", down)
        assert "canary failed" in fleet.step(code=4)
    fleet.broken = set()
    fleet.step(code=None)
    assert place.pull("canary")[1] == good and fleet.has() == [1, 1, 1]


@pytest.mark.parametrize(("web", "expected"), [(1, [1, 1, 1]), (2, [2, 1, 1])], ids=["same", "changed"])
def test_a_switch_goes_back_with_an_immediate_addon_unless_that_has_changed(
    place, tmp_path, monkeypatch, web, expected
):
    fleet = Staged.begin(tmp_path / "staged")
    monkeypatch.setattr(shipping, "now", lambda: fleet.time)
    fleet.settings(rollout="onFailure: rollback\nimmediate: [web]")
    fleet.merge()
    fleet.finish()
    place.switch(fleet)
    fleet.merge(app=2, web=web)
    fleet.step()
    fleet.broken = {("app", 2)}
    fleet.step(code=1)
    assert fleet.has() == expected and fleet.has("web") == [web, 1, 1]
