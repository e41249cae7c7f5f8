import pytest

from tests.project import CHART, manifest


def over(values):
    return f"addons:\n  app:\n    values: {values}\n"


def test_layers_rise_from_stack_to_cluster(project):
    project.app("values: {a: stack, b: stack, c: stack, d: stack, e: stack}")
    project.config(over("{b: fleet, c: fleet, d: fleet, e: fleet}"))
    project.group("z-low", "priority: -1\n" + over("{c: low, d: low, e: low}"))
    project.group("a-high", "priority: 5\n" + over("{d: high, e: high}"))
    project.group("elsewhere", "priority: 9\nselector: env=prod\n" + over("{a: wrong}"))
    project.cluster(over("{e: cluster}"))
    assert project.values() == {"a": "stack", "b": "fleet", "c": "low", "d": "high", "e": "cluster"}


@pytest.mark.parametrize(
    ("lower", "upper", "merged"),
    [
        ("{a: {b: 1, c: 2}}", "{a: {c: 3}}", {"b": 1, "c": 3}),
        ("{a: [1, 2]}", "{a: [3]}", [3]),
        ("{a: true}", "{a: false}", False),
        ("{a: 1}", "{a: 0}", 0),
        ("{a: x}", "{a: ''}", ""),
        ("{a: [1]}", "{a: []}", []),
        ("{a: {b: 1}}", "{a: null}", None),
        ("{a: {b: 1}}", "{a: {}}", {"b": 1}),
        ("{a: 1}", "{a: {b: 1}}", {"b": 1}),
        ("{a: [1]}", "{a: !append [2]}", [1, 2]),
        ("{z: 1}", "{a: !append [2]}", [2]),
        ("{a: {b: 1, c: 2}}", "{a: {b: !unset}}", {"c": 2}),
        ("{a: {b: {c: 1}, d: {}}}", "{a: {b: {c: !unset, x: !unset}, d: {y: !unset}}}", {"d": {}}),
        ("""{a: "${{ {'b': 1, 'c': 2} }}"}""", "{a: {c: !unset, d: 3}}", {"b": 1, "d": 3}),
        ("{a: {b: 1}}", """{a: "${{ {'c': 2} }}"}""", {"b": 1, "c": 2}),
        ("{a: '${{ [1] }}'}", "{a: !append '${{ [2] }}'}", [1, 2]),
        ("{a: '${{ vars.undefined }}'}", "{a: 1}", 1),
        ("{a: '${{ vars.undefined }}'}", "{a: '${{ 1 }}'}", 1),
    ],
)
def test_merge_rules(project, lower, upper, merged):
    project.app(f"values: {lower}")
    project.cluster(over(upper))
    assert repr(project.values()["a"]) == repr(merged)


def test_each_layer_puts_its_files_then_its_values_over_all_below(project):
    project.write("stacks/base/one.yaml", "a: file\nb: file\nc: file\nd: file\n")
    project.write("inventory/.values/dev.yaml", "c: upper-file\nd: upper-file\n")
    project.app("valuesFiles: [one.yaml]\nvalues: {b: inline, c: inline, d: inline}")
    project.cluster(over("{d: upper}") + "    valuesFiles: ['.values/${{ cluster.name }}.yaml']\n")
    assert project.values() == {"a": "file", "b": "inline", "c": "upper-file", "d": "upper"}
    project.cluster("addons: {app: {valuesFiles: !unset }}")
    assert project.values() == {"b": "inline", "c": "inline", "d": "inline"}


def test_values_files_may_lie_in_the_inventory(project):
    project.write("inventory/dev/values.yaml", "replicas: 3\n")
    project.write("inventory/files/dev.yaml", "size: 4\n")
    project.write("inventory/dev/db.yaml", manifest("Cluster", "db", api="postgresql.cnpg.io/v1"))
    project.app("valuesFiles: ['../../inventory/files/${{ cluster.name }}.yaml']")
    project.cluster("addons: {app: {valuesFiles: [dev/values.yaml], manifests: [dev/db.yaml]}}")
    assert project.values() == {"replicas": 3, "size": 4}
    project.cluster()
    assert "inventory/dev/values.yaml:1:1: error: this document has no kind" in project.refused()


def test_an_override_through_one_alias_leaves_the_other(project):
    project.app("values:\n  a: &shared {x: 1, list: [1]}\n  b: *shared\n  c: {<<: *shared, x: 3}")
    project.cluster(over("{a: {x: 2, list: !append [2]}}"))
    project.cluster(name="other")
    expected = {"a": {"x": 2, "list": [1, 2]}, "b": {"x": 1, "list": [1]}, "c": {"x": 3, "list": [1]}}
    assert project.values() == expected
    assert project.values(cluster="other")["a"] == {"x": 1, "list": [1]}


@pytest.mark.parametrize(
    ("one", "two"),
    [("{a: 1}", "{a: 2}"), ("{a: 1}", "{a: true}"), ("{a: {b: 1}}", "{a: 1}"), ("{a: !unset }", "{a: 1}"),
     ("{a: [1]}", "{a: !append [2]}"), ("{a: '${{ 1 }}'}", "{a: 2}")],
)  # fmt: skip
def test_equal_groups_that_disagree_are_an_error_until_a_higher_layer_settles_it(project, one, two):
    project.app("values: {a: [0]}")
    project.group("one", over(one))
    project.group("two", over(two))
    said = project.refused()
    assert "group-one.yaml:5" in said and "group-two.yaml:5" in said and "addons.app.values.a" in said
    project.cluster(over("{a: 9}"))
    assert project.values() == {"a": 9}


def test_equal_groups_may_agree_or_set_different_things(project):
    project.write("inventory/.dev.yaml", "m: {f: 1}\n")
    project.group(
        "one", over("{a: 1, m: {x: 1}, l: !append [one]}") + "    valuesFiles: ['.${{ cluster.name }}.yaml']"
    )
    project.group("two", over("{a: '${{ 1 }}', m: {y: 2}, l: !append [two]}"))
    assert project.values() == {"a": 1, "m": {"f": 1, "x": 1, "y": 2}, "l": ["one", "two"]}


def test_a_third_group_does_not_hide_a_disagreement(project):
    for name, value in (("a", 1), ("b", 2), ("c", 1)):
        project.group(name, f"vars: {{unused: {value}}}")
    assert "disagree on vars.unused" in project.refused()


def test_a_stacks_vars_are_for_its_own_addons(project):
    project.app("values: {v: '${{ vars.v }}'}", top="vars: {v: base}")
    project.stack(
        f"vars: {{v: other}}\naddons:\n  second:\n    {CHART}\n    values: {{v: '${{{{ vars.v }}}}'}}",
        "other",
    )
    project.cluster("stacks: [other]")
    assert (project.values(), project.values("second")) == ({"v": "base"}, {"v": "other"})


def test_settings_apply_only_where_the_stack_does(project):
    project.config("addons: {app: {chart: {url: 'oci://mirror.example.com/app'}}}")
    project.cluster("stacks: {base: !unset }", name="bare")
    project.run("render")
    assert list(project.kustomizations()) == ["app"]
    assert project.kustomizations("bare") == {}


def test_a_higher_layer_defines_its_own_addon(project):
    project.group("prod", f"selector: env=prod\naddons:\n  extra:\n    {CHART}")
    project.config("addons: {extra: {chart: {version: 0.1.0}, values: {a: 1}}}")
    project.cluster("labels: {env: prod}", name="prod")
    assert project.values("extra", "prod") == {"a": 1}
    assert list(project.kustomizations()) == ["app"]
    assert "stackgen/stack" not in project.kustomizations("prod")["extra"]["metadata"]["labels"]


def test_refs_replace_each_other(project):
    project.app(content="source: {url: 'https://example.com/r.git', tag: v1, path: deploy}")
    project.cluster("floating: true\naddons: {app: {source: {branch: next}}}")
    project.run("render")
    assert project.documents("addons/app/release.yaml")[0]["spec"]["ref"] == {"branch": "next"}


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("env=prod", True),
        ("env in (dev, test)", False),
        ("'!legacy,env!=dev,gpu'", True),
        ("{matchLabels: {gpu: True}}", True),
        ("{matchLabels: {gpu: true}}", False),
        ("{matchLabels: {v: 1.10}}", True),
        ("{matchExpressions: [{key: env, operator: NotIn, values: [prod]}]}", False),
        ("{matchExpressions: [{key: legacy, operator: DoesNotExist}]}", True),
    ],
)
def test_selectors(project, selector, matches):
    project.cluster("labels: {env: prod, gpu: True, v: 1.10}")
    project.group("some", f"selector: {selector}\n" + over("{a: 1}"))
    assert project.values() == ({"a": 1} if matches else None)


def test_clusters_that_share_an_addon_keep_their_own_settings(project):
    project.app("values: {a: 1}\nflux: {helmRelease: {spec: {values: {b: '${{ cluster.name }}'}}}}")
    project.cluster("flux: {namespace: flux}", name="other")
    assert project.values(cluster="other") == {"a": 1, "b": "other"}
    project.app("values: {a: 1}")
    project.run("render")
    assert project.kustomizations()["app"]["metadata"]["namespace"] == "flux-system"
    assert project.kustomizations("other")["app"]["metadata"]["namespace"] == "flux"
    whole = project.tree()
    project.run("render", "--check", "--cluster", "other")
    assert whole == project.tree()


@pytest.mark.parametrize(
    ("above", "line"),
    [
        ("addons:\n  app:\n    values:\n      env:\n        # b: 2", "inventory/dev.yaml:6:7"),
        ("addons: {app: {valuesFiles: [../more.yaml]}}", "more.yaml:1:1"),
        ("vars:\n  env:", "inventory/dev.yaml:4:3"),
        ("addons: {app: {values: {env: null}}}", None),
        ("addons:\n  app:\n    values:\n      other:", None),
    ],
)
def test_a_key_with_nothing_under_it_warns_of_what_it_erases(project, above, line):
    project.write("more.yaml", "env:")
    project.app("values: {env: {a: 1}}", top="vars: {env: [a]}")
    project.cluster(above)
    said = project.run("validate").stderr
    assert f"{line}: warning: env has nothing under it" in said if line else "nothing under it" not in said
