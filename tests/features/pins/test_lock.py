import hashlib
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
import yaml

from stackgen.features.pins.update import moved_to
from tests.bed import files, helm, samples
from tests.bed.webserver import WebServer
from tests.project import manifest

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


def test_a_pinned_commit_is_not_cloned_again_and_again(project, upstream):
    push(upstream, "one", "v1.0.0")
    project.config("defaults: {source: {spec: {interval: 3m}}}")
    project.app(content=f"source: {{url: '{upstream.url}', tag: v1.0.0}}")
    assert source(project)["interval"] == "3m"
    project.run("lock")
    assert source(project)["interval"] == "8760h"
    project.cluster("addons: {app: {flux: {source: {spec: {interval: 1h}}}}}")
    assert source(project)["interval"] == "1h"
    project.cluster("addons: {app: {flux: {source: {spec: {ref: {commit: !unset }}}}}}")
    assert source(project)["interval"] == "3m"


@pytest.mark.parametrize(("mode", "pinned"), [("HEAD", True), ("Tag", False), ("TagAndHEAD", False)])
def test_a_signed_tag_stays_verifiable_under_the_name_of_its_pin(project, upstream, mode, pinned):
    push(upstream, "one", "v1.0.0")
    project.app(content=f"source: {{url: '{upstream.url}', tag: v1.0.0}}")
    project.run("lock")
    project.run("render")
    name = project.release()["spec"]["sourceRef"]["name"]
    project.edit(STACK, "tag: v1.0.0", f"tag: v1.0.0, verify: {{mode: {mode}, secretRef: {{name: keys}}}}")
    spec = source(project)
    assert (spec["ref"]["tag"], "commit" in spec["ref"], spec["interval"] != "10m") == (
        "v1.0.0",
        pinned,
        pinned,
    )
    assert project.release()["spec"]["sourceRef"]["name"] == name


def test_there_is_no_tag_to_verify(project):
    verify = "verify: {mode: Tag, secretRef: {name: keys}}"
    project.app(content=f"source: {{url: 'https://git.example.com/a', commit: {'a' * 40}, {verify}}}")
    assert "can't verify a tag without one" in project.refused()


def test_an_index_that_points_to_a_registry(project, charts):
    charts.publish(samples.chart(1))
    index = charts.folder / "index.yaml"
    index.write_text(
        index.read_text().replace(f"{charts.url}/app-1.0.0.tgz", "oci://example.com:5000/a/app:1.0.0")
    )
    project.app(content=f"chart: {{url: '{charts.url}', name: app, version: 1.0.0}}")
    assert "`url: oci://example.com:5000/a/app`" in project.run("lock", code=4).stderr


@pytest.mark.parametrize(("wanted", "found"), [("52.4", "52.4"), ("^52", "52.5"), ("52.4.x", "52.4.1")])
def test_versions_of_two_parts_are_found_as_helm_finds_them(project, charts, wanted, found):
    for version in ("52.4", "52.4.1", "52.5", "53.0"):
        charts.publish(samples.chart(version=version))
    project.app(content=f"chart: {{url: '{charts.url}', name: app, version: '{wanted}'}}")
    project.run("lock")
    project.run("lock", "--check")
    project.run("render")
    shown = helm.run("show", "chart", "app", "--repo", charts.url, "--version", wanted)
    assert project.release()["spec"]["chart"]["spec"]["version"] == yaml.safe_load(shown)["version"] == found
    assert [(x["inRange"], x["latest"]) for x in project.json("outdated")["sources"]] == [(found, "53.0")]


class _CallsArchivesEncoded(SimpleHTTPRequestHandler):
    def end_headers(self):
        if self.path.endswith(".tgz"):
            self.send_header("Content-Encoding", "gzip")
        super().end_headers()

    def log_message(self, *_):
        pass


def test_an_archive_that_is_served_as_an_encoding(project, tmp_path_factory):
    helm.package(samples.chart(1), folder := tmp_path_factory.mktemp("served"))
    helm.run("repo", "index", folder)
    with WebServer(partial(_CallsArchivesEncoded, directory=str(folder))) as server:
        project.app("vendor: true", content=f"chart: {{url: '{server.url}', name: app, version: 1.0.0}}")
        project.run("lock")
    (pin,) = pins(project).values()
    assert pin["digest"] == f"sha256:{hashlib.sha256((folder / 'app-1.0.0.tgz').read_bytes()).hexdigest()}"


@pytest.mark.parametrize("url", ["URL", "${{ vars.charts }}"])
def test_an_addon_that_differs_by_cluster_is_not_skipped_on_a_channel(project, charts, url):
    charts.publish(samples.chart(1))
    chart = f"chart: {{url: '{url.replace('URL', charts.url)}', name: app, version: 1.0.0}}"
    project.app("manifests: ['../../secrets/${{ cluster.name }}.yaml']", content=chart)
    project.write("secrets/dev.yaml", manifest())
    project.cluster(f"stacks: {{base: {{channel: stable}}}}\nvars: {{charts: '{charts.url}'}}")
    project.run("lock")
    project.run("release", "base", "1.0.0")
    project.run("promote", "base", "1.0.0", "--channel", "stable")
    charts.publish(samples.chart(2))
    assert [row["latest"] for row in project.json("outdated")["sources"]] == ["2.0.0"]
    assert "warning" not in project.run("update", "--latest").stderr
    project.run("release", "base", "2.0.0")
    assert "version 2.0.0" in (project.root / "releases/base/2.0.0/stackgen.lock").read_text()


def test_what_no_cluster_tells_is_named(project):
    project.app(content="manifests: [a.yaml]")
    project.stack("addons: {b: {chart: {url: '${{ vars.charts }}', name: b, version: 1.0.0}}}", "unused")
    assert "no cluster tells what 'b' refers to" in project.run("lock").stderr


def test_each_entry_of_charts_is_pinned_and_moved_by_its_name(project, registry):
    urls = {name: registry.push_chart(name, samples.chart(version="1.0.0")) for name in ("a", "b")}
    entries = {name: {"chart": {"url": url, "version": "^1.0"}} for name, url in urls.items()}
    project.stack(yaml.safe_dump({"addons": {"app": {"charts": entries}}}))
    project.run("lock")
    for name in urls:
        registry.push_chart(name, samples.chart(version="1.1.0"))
    assert [row["addon"] for row in project.json("outdated")["sources"]] == ["app/a", "app/b"]

    def tags():
        project.run("render")
        return [x["spec"]["ref"]["tag"] for x in project.documents("addons/app/release.yaml")[::2]]

    project.run("update", "app/b")
    assert tags() == ["1.0.0", "1.1.0"]
    project.run("update", "app")
    assert tags() == ["1.1.0", "1.1.0"]
