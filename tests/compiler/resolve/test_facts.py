"""`cluster.facts`, and waiting for them."""

import pytest

from tests.project import CHART

STACK = f"""
addons:
  cni:
    {CHART}
    provides: [network]
    waitFor: [cluster.facts.endpoint.host]
    values: {{host: '${{{{ cluster.facts.endpoint.host }}}}'}}
  app: {{{CHART}, dependsOn: [network]}}
  free: {{{CHART}, after: [cni]}}
"""
KNOWN = "facts: {endpoint: {host: 10.0.0.1}}"


def test_an_addon_and_its_dependants_wait_visibly(project):
    project.stack(STACK)
    said = project.run("render").stderr
    assert "'cni' is not rendered yet: it waits for cluster.facts.endpoint.host" in said
    assert "'app' is not rendered yet: it waits for the addon cni" in said
    assert list(project.kustomizations()) == ["free"]
    assert "it waits for" in project.run("explain", "dev", "cni").stdout
    assert "it waits for" in project.run("values", "dev", "cni", code=2).stderr
    project.cluster(KNOWN)
    assert project.values("cni") == {"host": "10.0.0.1"}


@pytest.mark.parametrize("facts", ["", "facts: {endpoint: {host: ''}}"])
def test_an_installed_addon_is_never_dropped_for_a_missing_fact(project, facts):
    project.stack(STACK)
    project.cluster(KNOWN)
    project.run("render")
    project.cluster(facts)
    assert "restore the fact" in project.refused("--allow-removal", "*/*", code=3)


def test_an_unknown_fact_suggests_waiting(project):
    project.stack(STACK.replace("waitFor: [cluster.facts.endpoint.host]", ""))
    assert "waitFor: [cluster.facts.endpoint]" in project.refused()
    project.stack(STACK.replace("[cluster.facts.", "["))
    assert "'endpoint.host' is not a fact" in project.refused()


def test_instances_wait_for_the_fact_that_they_come_from(project):
    project.stack(
        f"""
        addons:
          pool:
            {CHART}
            each: ${{{{ cluster.facts.pools | default({{}}) }}}}
            waitFor: [cluster.facts.pools]
          app: {{{CHART}, dependsOn: [pool-a]}}
        """
    )
    assert "'app' is not rendered yet" in project.run("render").stderr
    project.cluster("facts: {pools: {a: 1, b: 2}}")
    project.run("render")
    assert list(project.kustomizations()) == ["app", "pool-a", "pool-b"]
    project.cluster()
    assert "dev/pool-b" in project.refused("--allow-removal", "*/*", code=3)
