"""The real API server takes what a bundle becomes."""

import pytest

from stackgen.yamlio.emit import emit_all
from tests.compiler.resolve.olm.kiln import CSV, Kiln

NAMESPACES = ["olm-ops", "olm-a"]


def long_names():
    kiln = Kiln().edit("kiln.v1.2.0", "k" * 60)
    return kiln.add(CSV, kiln.texts[CSV].replace("kiln.manager", "m" * 56))


@pytest.mark.parametrize(
    ("kiln", "watch"),
    [(Kiln(), None), (Kiln().modes("Multi", "Own"), NAMESPACES), (long_names(), None)],
    ids=["all namespaces", "two namespaces", "long names"],
)
def test_a_strict_dry_run_passes(apiserver, kiln, watch):
    for name in NAMESPACES:
        apiserver.put({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    # The server has no cert-manager.
    objects = [o for o in kiln.convert(watch, NAMESPACES[0]) if o["apiVersion"] != "cert-manager.io/v1"]
    options = ["--server-side", "--dry-run=server", "--validate=strict"]
    done = apiserver.kubectl("apply", *options, "-f", "-", input=emit_all(objects))
    assert done.stdout.count("(server dry run)") == len(objects) > 10
