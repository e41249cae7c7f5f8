"""Each step waits for the last, and nothing that lives on is pruned."""

import yaml

from tests.bed.stage import access, write_kubeconfig
from tests.features.importers.adopt.played import FLUX
from tests.features.importers.flux.repos import flux, kustomization

CONFIG = "# The cluster.\n---\nresources:\n- flux-system/gotk-sync.yaml\n- ../base  # shared\n"


def flat(site):
    site.write({"clusters/prod/web.yaml": site.kustomization("web"), "web/all.yaml": site.settings("web")})


def nested(site):
    """`layers` holds only `apps`, which holds a ConfigMap, `web` and `cache`."""
    site.write(
        {
            "clusters/prod/layers.yaml": site.kustomization("layers"),
            "layers/apps.yaml": site.kustomization("apps", targetNamespace=site.home),
            "apps/all.yaml": [site.settings("apps"), site.kustomization("web")],
            "apps/cache.yaml": {**site.kustomization("cache"), "metadata": {"name": "cache"}},
            **{f"{name}/all.yaml": site.settings(name) for name in ("web", "cache")},
        }
    )


def old_files(site):
    fleet = (".git/", "stacks/", "inventory/", "rendered/", "schemas/", "stackgen.yaml", ".stackgen")
    return {path for path in site.fleet.tree(".") if not path.startswith(fleet)}


def brief(step):
    return step["next"], step["changed"] + step["deleted"]


def test_a_nested_cluster_with_loose_and_shared_objects_moves_whole(site):
    nested(site)
    generator = {"configMapGenerator": [{"name": "made", "namespace": site.home, "literals": ["a=b"]}]}
    site.write(
        {
            "clusters/prod/loose/kustomization.yaml": generator,
            "clusters/prod/loose.yaml": site.settings("loose"),
            "web/shared.yaml": site.settings("apps"),
            "web/README.md": "Ours.",
        }
    )
    site.start()
    steps = site.finish()
    assert [x["next"] for x in steps] == [*["push"] * 4, "connect", "push", "push", "done"]
    assert site.pruned == ["Kustomization layers"]
    owners = site.owners("ConfigMap")
    assert sorted(owners.values()) == ["apps", "cache", "cluster-objects", "cluster-objects", "web"]
    assert {site.owners("Kustomization")[name] for name in owners.values()} == {"stackgen"}
    assert old_files(site) == {"clusters/prod/flux-system/gotk-sync.yaml", "web/README.md"}


def test_no_step_is_taken_before_the_last_has_arrived(site):
    nested(site)
    site.start()
    before = site.fleet.tree(".")
    assert site.adopt("--dry-run")["changed"] and site.fleet.tree(".") == before
    assert "annotated 3 objects" in site.adopt()["message"]
    assert brief(site.adopt()) == ("push", [])
    site.checkout.commit()
    assert "not pushed" in site.adopt()["message"]
    site.push()
    for name in (site.home, "layers", "apps"):
        assert brief(site.adopt()) == ("wait", [])
        site.reconcile(name)
    assert "released 2 objects" in site.adopt()["message"]
    site.push()
    site.reconcile(site.home)
    site.reconcile("layers")
    assert brief(site.adopt()) == ("wait", [])
    site.fleet.run("import", "flux", site.fleet.root, "--cluster-path=clusters/prod", "--check")


def test_one_addon_leaves_a_parent_that_stays(site):
    nested(site)
    site.start("--only=web")
    for _ in range(3):
        site.follow(site.adopt())
    assert site.adopt()["deleted"] == ["web/all.yaml"]
    site.push()
    site.reconcile(site.home)
    assert brief(site.adopt()) == ("wait", [])  # `apps` may still read the commit before
    site.settle()
    site.finish()
    assert not site.pruned
    assert [site.owners("Kustomization")[name] for name in ("web", "cache")] == ["stackgen", "apps"]
    assert yaml.safe_load((site.fleet.root / "apps/all.yaml").read_text()) == site.settings("apps")
    assert {"cache/all.yaml", "web/all.yaml"} & old_files(site) == {"cache/all.yaml"}


def test_what_something_else_reads_is_kept(site):
    names = ("web", "cache", "tool", "own")
    site.write(
        {
            "clusters/prod/kustomization.yaml": CONFIG + "- more.yaml\n",
            "clusters/prod/more.yaml": [site.kustomization(name) for name in names[1:]],
            "clusters/base/kustomization.yaml": {"resources": ["web.yaml"]},
            "clusters/base/web.yaml": site.kustomization("web"),
            "clusters/dev/kustomization.yaml": CONFIG + "- cache.yaml\n",
            "clusters/dev/cache.yaml": site.kustomization("cache", path="./ca${REST}"),
            "clusters/dev/flux-system/gotk-sync.yaml": site.sync("dev"),
            "Makefile": "first:\n\tkubectl apply -f tool/all.yaml\n",
            **{f"{name}/all.yaml": site.settings(name) for name in names},
        }
    )
    site.start()
    before = site.fleet.tree(".")
    steps = site.finish()
    assert not site.pruned
    assert "kept for Makefile: tool/all.yaml" in next(x for x in steps if x["deleted"])["details"]
    after = site.fleet.tree(".")
    changed = {path for path in before if not path.startswith(".") and before[path] != after.get(path)}
    assert changed == {"clusters/prod/kustomization.yaml", "clusters/prod/more.yaml", "own/all.yaml"}
    assert b"../base" not in after["clusters/prod/kustomization.yaml"]


def test_a_patch_stays_for_what_a_shared_file_lists_beside_flux(site):
    shared = [site.kustomization("web"), site.kustomization("cache")]
    site.write(
        {
            **{f"clusters/{name}/kustomization.yaml": CONFIG for name in ("prod", "dev")},
            "clusters/base/kustomization.yaml": {"resources": ["all.yaml"]},
            "clusters/base/all.yaml": shared,
            **{f"{name}/all.yaml": site.settings(name) for name in ("web", "cache")},
        }
    )
    site.start("--only=web")
    assert "the patches stay" in site.finish()[-1]["details"][-1]
    assert (site.fleet.root / "clusters/prod/kustomization.yaml").read_text().startswith(CONFIG)
    site.fleet.write("stacks/imported/stack.yaml", "addons: {other: {manifests: [other.yaml]}}")
    site.write({"stacks/imported/other.yaml": site.settings("other")})
    assert brief(site.adopt()) == ("done", [])  # the old owner must not bring `web` back


def test_an_object_that_flux_never_updates_needs_its_annotation_by_hand(site):
    once = site.settings("once")
    once["metadata"]["annotations"] = {FLUX + "ssa": "IfNotPresent"}
    site.write({"clusters/prod/once.yaml": once})
    site.start()
    site.follow(site.adopt())
    [advice] = site.adopt()["details"]
    site.server.kubectl(*advice.split("`")[1].split()[1:])
    site.finish()
    assert not site.pruned


def test_nothing_is_edited_unless_the_fleet_the_checkout_and_the_cluster_agree(site):
    flat(site)
    site.start()
    site.write({"web/more.yaml": site.settings("more")})
    step = site.adopt(code=1)
    assert brief(step) == ("mend", []) and "more: it is not in the output" in step["details"][0]
    site.follow(step)
    site.checkout.git("reset", "--quiet", "HEAD~")
    (site.fleet.root / "web/more.yaml").unlink()
    assert site.adopt(code=1)["message"].endswith("pull it")
    site.server.patch("Kustomization", site.home, site.home, {"spec": {"path": "./clusters/dev"}})
    assert "no Kustomization" in site.adopt(code=1)["message"]
    write_kubeconfig(site.kubeconfig, {"dev": access(site.server)})
    assert "no context 'prod'" in site.fleet.run(*site.arguments(), code=1).stdout


def test_a_suspended_parent_with_running_children_is_refused(site):
    nested(site)
    site.start()
    site.write({"clusters/prod/layers.yaml": site.kustomization("layers", suspend=True)})
    site.push()
    site.settle()
    assert "suspended parent" in site.adopt(code=1)["message"]


def test_a_folder_that_another_cluster_includes_is_refused(site):
    flat(site)
    site.start()
    site.write({"clusters/copy/kustomization.yaml": {"resources": ["../prod"]}})
    assert "another cluster could lose" in site.fleet.run(*site.arguments(), code=2).stderr


def test_a_run_that_was_cut_short_is_completed(site):
    flat(site)
    site.start()
    site.adopt()
    (site.fleet.root / "clusters/prod/kustomization.yaml").unlink()
    assert brief(site.adopt()) == ("push", ["clusters/prod/kustomization.yaml"])


def test_nobody_is_told_to_push_what_would_uninstall_or_strand_something(site):
    nested(site)
    site.start()
    site.server.put(site.kustomization("team", dependsOn=[{"name": "layers"}]))
    assert site.adopt(code=1)["details"] == [f"{site.home}/team waits for {site.home}/layers"]
    (site.fleet.root / "apps/cache.yaml").unlink()
    assert site.adopt(code=1)["details"] == [f"Kustomization {site.home}/cache"]


def test_a_generator_of_artifacts_stays_to_the_end_and_then_goes(site):
    copy = [{"from": "@repo/web/**", "to": "@artifact/web/"}]
    spec = {
        "sources": [{"alias": "repo", "kind": "GitRepository", "name": site.home}],
        "artifacts": [{"name": "part", "copy": copy}],
    }
    generator = flux("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "parts", site.home, **spec)
    web = kustomization("web", site.home, sourceRef={"kind": "ExternalArtifact", "name": "part"})
    site.write({"clusters/prod/all.yaml": [generator, web], "web/all.yaml": site.settings("web")})
    site.start()
    assert "annotated 1 object " in site.finish()[0]["message"]
    assert old_files(site) == {"clusters/prod/flux-system/gotk-sync.yaml"}
