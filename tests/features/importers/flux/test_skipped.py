"""What is left in the old repository, and what is refused."""

import socket

import pytest

from tests.features.importers.flux.repos import kustomization, reasons, settings


@pytest.fixture
def old(old):
    old.add("fine", settings("fine"))
    return old


def test_each_skip_has_its_reason(old):
    old.add("broken", {"kustomization.yaml": {"resources": ["absent.yaml"]}})
    old.add(
        "late",
        {"inner.yaml": kustomization("inner", path="./${WHERE}")},
        postBuild={"substituteFrom": [{"kind": "Secret", "name": "s"}]},
    )
    report = old.adopt()
    skipped = reasons(report)
    assert [each["name"] for each in report["kustomizations"]] == ["fine", "late"]
    assert "broken/absent.yaml" in skipped["Kustomization flux-system/broken"]
    assert "${WHERE}" in skipped["Kustomization flux-system/inner"]
    assert "late/inner.yaml" in old.fleet.tree("stacks/imported/manifests")


def test_another_source_can_be_declared_to_be_this_repository(old):
    old.add("web", settings("web"), sourceRef={"kind": "OCIRepository", "name": "packed"})
    assert len(old.adopt("--source=packed")["kustomizations"]) == 2


@pytest.mark.parametrize(
    "field",
    [
        lambda url: {"resources": [f"{url}/base.yaml"]},
        lambda url: {"resources": ["../nested"]},
        lambda url: {"components": [f"{url}/repo.git//part"]},
        lambda url: {"patches": [{"path": f"{url}/patch.yaml"}]},
        lambda url: {"configMapGenerator": [{"name": "a", "files": [f"a={url}/a"]}]},
        lambda url: {
            "transformers": [
                f"apiVersion: builtin\nkind: PatchTransformer\nmetadata: {{name: p}}\npath: {url}/p"
            ]
        },
    ],
)
def test_a_remote_base_is_never_fetched(old, field):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        old.write({"nested/kustomization.yaml": {"resources": [f"{url}/base.yaml"]}})
        old.add("remote", {"kustomization.yaml": field(url)})
        report = old.report()
        is_resource = "resources" in field(url)
        assert ("Kustomization flux-system/remote" in reasons(report)) != is_resource
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_bootstrap_folder_may_have_a_remote_base(old):
    sync = kustomization("flux-system", path="./clusters/prod")
    tree = {
        "gotk-sync.yaml": sync,
        "kustomization.yaml": {"resources": ["https://git.example.test/flux//install", "gotk-sync.yaml"]},
    }
    old.write({f"clusters/prod/flux-system/{path}": data for path, data in tree.items()})
    assert list(reasons(old.adopt())) == [
        "clusters/prod/flux-system",
        "https://git.example.test/flux//install",
    ]


def test_what_no_addon_can_hold_is_skipped_and_the_rest_is_written(old):
    old.add("odd", settings("odd"), timeout="soon")
    assert "soon" in reasons(old.adopt())["Kustomization flux-system/odd"]
    assert old.fleet.kustomizations("prod").keys() == {"fine"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--only=fime"], "did you mean 'fine'?"),
        (["--cluster-path=clusters/prd"], "did you mean 'clusters/prod'?"),
        (["--cluster-path=../fleet"], "has no folder ../fleet"),
        (["--cluster-path=prod=fine"], "two clusters would be named 'prod'"),
        (["--stack=../up"], "not valid as a name"),
        (["--url=git@example.com:fleet"], "scp-style"),
        (["--check"], "no stackgen.yaml"),
    ],
)
def test_bad_arguments_write_nothing(old, arguments, expected):
    assert expected in old.run(*arguments, code=2).stderr
    assert not old.fleet.tree(".")


def test_no_file_is_overwritten(old):
    old.fleet.write("stacks/imported/manifests/fine/fine.yaml", "mine")
    before = old.fleet.tree(".")
    assert "would overwrite stacks/imported/manifests/fine/fine.yaml" in old.run(code=2).stderr
    assert old.fleet.tree(".") == before


def test_a_fleet_that_flux_would_scan_is_refused(old):
    old.fleet.root = old.folder / "clusters/prod"
    assert "Flux would try to apply the fleet's own files" in old.run(code=2).stderr


def test_an_existing_cluster_is_reached_through_its_labels(old, project):
    project.cluster(name="prod")
    assert "give prod the label 'cluster'" in old.run(code=2).stderr
    project.cluster("labels: {env: live}", "prod")
    project.config("defaults: {kustomization: {spec: {force: true}}}")
    old.adopt()
    assert project.kustomizations("prod").keys() == {"app", "fine"}
    assert "force" not in project.kustomizations("prod")["fine"]["spec"]
    assert project.kustomizations("dev").keys() == {"app"}


def test_without_kustomize_it_says_so(old, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs the kustomize program" in old.run(code=4).stderr


def test_what_git_ignores_is_not_imported(old):
    old.write({".gitignore": "*.plain.yaml\n"})
    old.repo.commit()
    old.write({"fine/token.plain.yaml": settings("token")["token.yaml"]})
    old.adopt()
    assert list(old.fleet.tree("stacks/imported/manifests")) == ["fine/fine.yaml"]


def test_a_fleet_around_the_checkout_is_left_alone(old, tmp_path):
    (tmp_path / "stackgen.yaml").write_text("another repository's")
    old.fleet.git("init", "--initial-branch=main")
    old.adopt()
    assert not (tmp_path / "stacks").exists()


@pytest.mark.parametrize(
    "text", ["resources:\n\t- page.yaml\n", "```yaml\nresources: [page.yaml]\n```\n", ""]
)
def test_a_broken_kustomization_is_not_taken_for_an_empty_one(old, text):
    old.write({"part/kustomization.yaml": {"kind": "Component", "resources": ["extra.yaml"]}})
    old.write({"part/extra.yaml": settings("extra")["extra.yaml"]})
    old.add("web", {"kustomization.yaml": text, **settings("page")}, components=["../part"])
    assert "web/kustomization.yaml" in reasons(old.report())["Kustomization flux-system/web"]
