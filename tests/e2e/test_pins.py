"""Flux keeps the pinned content after the upstream tag moves."""

import pytest

from tests.bed import files, process, samples
from tests.bed.site import condition

pytestmark = pytest.mark.e2e


def publish(registry, upstream, edition):
    files.write(upstream.folder, {"deploy/a.yaml": samples.config_map("from-git", edition=str(edition))})
    upstream.commit()
    upstream.push()
    upstream.git("tag", "--force", "v1")
    upstream.git("push", "--force", "origin", "v1")
    artifact = registry.push_artifact(
        "manifests", "v1", {"a.yaml": samples.config_map("from-oci", edition=str(edition))}
    )
    return registry.push_chart("charts", samples.chart(edition, "1.0.0")), artifact


def test_pins_hold_when_tags_move(site, fleet, registry, upstream, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    chart, artifact = publish(registry, upstream, 1)
    plain_http = {"namespace": site.namespace, "flux": {"source": {"spec": {"insecure": True}}}}
    fleet.addons |= {
        "chart": {**plain_http, "chart": {"url": chart, "version": "1.x"}},
        "vendored": {**plain_http, "vendor": True, "chart": {"url": chart, "version": "1.0.0"}},
        "oci": {**plain_http, "source": {"url": artifact, "tag": "v1"}},
        "git": {"namespace": site.namespace, "source": {"url": upstream.url, "path": "deploy", "tag": "v1"}},
    }
    assert fleet.ship(check=False).returncode == 2
    fleet.stackgen("lock")

    def editions():
        return {site.data(name)["edition"] for name in ("chart", "vendored", "from-oci", "from-git")}

    publish(registry, upstream, 2)  # before Flux first fetches, so that only the pins can explain the result
    site.deploy()
    assert editions() == {"1"}
    assert fleet.stackgen("lock", "--check", check=False).stderr.count("Moved upstream") == 4

    fleet.stackgen("update")
    site.deploy()
    assert editions() == {"2"}


def test_a_locked_tag_is_still_verified(site, fleet, upstream, tmp_path, monkeypatch):
    if fleet.settings["flux"]["version"].startswith(("2.7", "2.8")):
        pytest.skip("SSH signatures need Flux 2.9")
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    process.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := tmp_path / "key")
    files.write(upstream.folder, {"deploy/a.yaml": samples.config_map("signed", value="one")})
    upstream.commit()
    upstream.push()
    upstream.git("-c", "gpg.format=ssh", "-c", f"user.signingKey={key}", "tag", "--sign", "-m", "One", "v1")
    upstream.git("push", "origin", "v1")
    keys = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "keys", "namespace": site.flux_namespace},
        "stringData": {"a.sshpub": key.with_suffix(".pub").read_text()},
    }
    site.cluster.apply(samples.namespace(site.flux_namespace), keys)
    verify = {"mode": "Tag", "secretRef": {"name": "keys"}}
    source = {"url": upstream.url, "path": "deploy", "tag": "v1", "verify": verify}
    fleet.addons["app"] = {"namespace": site.namespace, "source": source}
    fleet.ship()
    fleet.stackgen("lock")
    site.deploy()
    assert site.data("signed") == {"value": "one"}
    sources = site.cluster.items("GitRepository", site.flux_namespace)
    assert [condition(x, "SourceVerified")["status"] for x in sources if "verify" in x["spec"]] == ["True"]
