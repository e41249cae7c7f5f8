import pytest
import yaml

from stackgen.features.pins.update import moved_to
from tests.bed import files, samples

STACK = "stacks/base/stack.yaml"


def pins(project):
    return yaml.safe_load((project.root / "stackgen.lock").read_text()).get("pins", {})


def source(project, cluster="dev"):
    project.run("render")
    return project.documents("addons/app/release.yaml", cluster)[0]["spec"]


def push(upstream, text, tag=None):
    files.write(upstream.folder, {"deploy/a.yaml": samples.config_map("a", value=text)})
    commit = upstream.commit()
    upstream.push()
    if tag:
        upstream.git("tag", "--force", "--annotate", "--message=release", tag)
        upstream.git("push", "--force", "origin", tag)
    return commit


def test_a_range_is_pinned_kept_and_moved_on_request(project, registry):
    for version in ("1.0.0", "1.1.0+build.1", "1.2.0-rc.1", "2.0.0"):
        url = registry.push_chart("charts", samples.chart(version=version))
    project.app(content=f"chart: {{url: '{url}', version: ^1.0}}")
    assert "version ^1.0 is not in stackgen.lock" in project.refused()
    project.run("lock", "--check", code=1)
    project.run("lock")
    (pin,) = pins(project).values()
    assert source(project)["ref"] == {"tag": "1.1.0_build.1", "digest": pin["digest"]}

    registry.push_chart("charts", samples.chart(version="1.3.0"))
    assert project.json("lock")["changes"] == project.json("lock", "--check")["changes"] == []
    (row,) = project.json("outdated", "--exit-code", code=1)["sources"]
    assert (row["current"], row["inRange"], row["latest"]) == ("1.1.0+build.1", "1.3.0", "2.0.0")
    project.run("update", "app")
    assert source(project)["ref"]["tag"] == "1.3.0"


def test_a_tag_that_moves_upstream(project, registry):
    url = registry.push_chart("charts", samples.chart(1, "1.0.0"))
    project.app(content=f"chart: {{url: '{url}', version: 1.0.0}}")
    assert source(project)["ref"] == {"tag": "1.0.0"}
    project.run("lock")
    pinned = source(project)["ref"]["digest"]
    registry.push_chart("charts", samples.chart(2, "1.0.0"))
    assert [c["action"] for c in project.json("lock", "--check", code=1)["changes"]] == ["moved-upstream"]
    project.run("lock")
    assert source(project)["ref"]["digest"] == pinned
    project.run("update")
    assert source(project)["ref"]["digest"] != pinned


def test_a_helm_repository(project, charts):
    for version in ("1.9.0", "1.10.0", "2.0.0"):
        charts.publish(samples.chart(version=version))
    project.app(content=f"chart: {{url: '{charts.url}', name: app, version: '>=1.0 <2'}}")
    project.run("lock")
    project.run("render")
    assert project.release()["spec"]["chart"]["spec"]["version"] == "1.10.0"
    charts.publish(samples.chart(2, "1.10.0"))
    assert "Moved upstream" in project.run("lock", "--check", code=1).stderr
    project.edit(STACK, "name: app", "name: apq")
    assert "did you mean 'app'" in project.run("lock", code=4).stderr


@pytest.mark.parametrize(("selector", "name", "check"), [("tag", "v1.0.0", 1), ("branch", "main", 0)])
def test_git(project, upstream, selector, name, check):
    first = push(upstream, "one", "v1.0.0")
    project.app(content=f"source: {{url: '{upstream.url}', path: deploy, {selector}: {name}}}")
    project.run("lock")
    second = push(upstream, "two", "v1.0.0")
    project.run("lock", "--check", code=check)
    assert source(project)["ref"] == {selector: name, "commit": first}
    project.run("update")
    assert source(project)["ref"] == {selector: name, "commit": second}


def test_a_floating_cluster_follows_and_others_stay_pinned(project, upstream):
    commit = push(upstream, "one")
    project.app(content=f"source: {{url: '{upstream.url}', branch: main}}")
    project.cluster("floating: true")
    assert source(project)["ref"] == {"branch": "main"}
    project.cluster(name="prod")
    assert "on cluster prod" in project.refused()
    project.run("lock")
    assert source(project, "prod")["ref"] == {"branch": "main", "commit": commit}
    assert source(project)["ref"] == {"branch": "main"}


def test_a_failed_look_up_leaves_everything_as_it_was(project, charts, upstream):
    charts.publish(samples.chart(1))
    push(upstream, "one")
    project.app(content=f"chart: {{url: '{charts.url}', name: app, version: 1.0.0}}")
    project.run("lock")
    charts.publish(samples.chart(2))
    project.config(f"addons:\n  gone:\n    source: {{url: '{upstream.url}', tag: nope}}")
    before = project.tree(".")
    for command in (["lock"], ["update", "--latest"]):
        assert "stackgen.yaml:6:" in project.run(*command, code=4).stderr
        assert project.tree(".") == before


def test_unused_pins_go_unless_the_run_is_narrowed(project, charts):
    for edition in (1, 2):
        charts.publish(samples.chart(edition))
    project.app(content=f"chart: {{url: '{charts.url}', name: app, version: 1.0.0}}")
    project.run("lock")
    project.edit(STACK, "1.0.0", "2.0.0")
    project.run("lock", "--cluster", "dev")
    assert len(pins(project)) == 2
    project.run("lock", "--check", code=1)
    project.run("lock")
    assert [pin["version"] for pin in pins(project).values()] == ["2.0.0"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_latest_edits_only_the_version(project, charts, encoding):
    for edition in (1, 3):
        charts.publish(samples.chart(edition))
    text = f"""\
# Café: 1.0.0 was fine.
addons:
    app:   {{chart: {{name: app, version: &v "EXACT", url: '{charts.url}'}}}}   # keep 1.0.0

    ranged:
        chart:
            url: {charts.url}
            name: app
            version: RANGE
""".replace("\n", "\r\n")
    project.write(STACK, text.replace("EXACT", "1.0.0").replace("RANGE", "~1.0").encode(encoding))
    project.cluster("addons: {app: {chart: {version: 1.0.0}}}", name="held")
    assert "inventory/held.yaml:3:" in project.run("update", "--latest").stderr
    assert (project.root / STACK).read_bytes() == text.replace("EXACT", "3.0.0").replace(
        "RANGE", "~3.0"
    ).encode(encoding)
    project.run("lock", "--check")


@pytest.mark.parametrize(
    ("wanted", "moved"),
    [("1.2.3", "2.5.1"), ("^1.2.0", "^2.5.1"), ("1.x", "2.x"), ("1.2.*", "2.5.*"), (">=1 <2", None)],
)
def test_ranges_keep_their_form(wanted, moved):
    assert moved_to(wanted, "2.5.1") == moved


def test_changes_to_neighbouring_pins_merge(project, upstream):
    push(upstream, "one", "a")
    push(upstream, "two", "b")
    project.stack(
        "addons:\n" + "".join(f"  {n}: {{source: {{url: '{upstream.url}', tag: {n}}}}}\n" for n in "ab")
    )
    project.run("lock")
    project.commit()
    commits = {}
    for name in "ab":
        project.git("switch", "--create", name, "main")
        commits[name] = push(upstream, f"new {name}", name)
        project.run("update", name)
        project.commit()
    project.git("merge", "a")
    assert [pin["commit"] for pin in pins(project).values()] == [commits["a"], commits["b"]]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("apiVersion: stackgen/v2\nnew: 1", "upgrade stackgen"),
        ("apiVersion: stackgen/v1\n<<<<<<< HEAD\npins: {}\n=======\n", "keep either side"),
        ("apiVersion: stackgen/v1\npins: {a: {vendor: ../..}}", "not a folder in vendor/"),
    ],
)
def test_a_lock_that_cannot_be_read(project, text, said):
    project.write("stackgen.lock", text)
    assert said in project.refused()


def test_cosign_settings_reach_flux(project):
    project.cluster("addons: {app: {chart: {verify: {provider: cosign, secretRef: {name: keys}}}}}")
    assert source(project)["verify"] == {"provider": "cosign", "secretRef": {"name": "keys"}}
    project.cluster("addons: {app: {chart: {verify: {provider: cosing}}}}")
    assert "inventory/dev.yaml:3:" in project.refused()
