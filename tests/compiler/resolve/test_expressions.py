import json

import pytest
import yaml

from tests.project import CHART, manifest

VARS = """
vars:
  count: 3
  spelt: 1.10
  flag: true
  items: [a, b]
  net: {zone: eu, host: '${{ vars.net.zone }}.${{ vars.domain }}'}
  domain: ${{ cluster.name }}.example.com
  owner: ${{ addon.name }}
  broken: ${{ cluster.labels.missing }}
"""
HOSTILE = "a: b\n---\nkind: Secret\n${{ 1 + 1 }} {% raw %} \"'#"


def value_of(project, text):
    project.app(f"values: {{v: {json.dumps(text)}}}", top=VARS)
    project.cluster("labels: {env: dev}\nkubernetes: 1.30\nprovides: [cni]")
    return project.values()["v"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${{ vars.count }}", 3),
        ("${{vars.count}} ", "3 "),
        ("v${{ vars.spelt }}", "v1.10"),
        ("${{ vars.spelt ~ '-' ~ vars.flag }}", "1.10-true"),
        ("${{ vars.spelt | string }}", "1.10"),
        ("${{ vars.flag }}/${{ vars.items }}", 'true/["a", "b"]'),
        ("${{ vars.items | map('upper') }}", ["A", "B"]),
        ("${{ vars.items | join(',') }}", "a,b"),
        ("${{ vars.net }}", {"zone": "eu", "host": "eu.dev.example.com"}),
        ("${{ vars.net | tojson }}", '{"host": "eu.dev.example.com", "zone": "eu"}'),
        ("${{ {'a': {'b': '}}'}} }}", {"a": {"b": "}}"}}),
        ("${{ vars.nope | default('x') }}", "x"),
        ("${{ cluster.labels.get('zone', 'none') }}", "none"),
        ("${{ cluster.kubernetes }}", "1.30"),
        ("${{ cluster.kubernetes | semver('>=1.31') }}", False),
        ("${{ cluster.name.split('e') }}", ["d", "v"]),
        ("${{ vars.owner }}@${{ addon.namespace }}", "app@app"),
        ("${{ [has('cni'), has('app'), has('nothing')] }}", [True, True, False]),
        ("${{ '1' }}", "1"),
        ("${{ 'a' | b64encode }}", "YQ=="),
        ("{{ .Release.Name }} ${HOME} $${{ vars.count }}", "{{ .Release.Name }} ${HOME} ${{ vars.count }}"),
        ("${{ '$' ~ '{{ vars.count }}' }}", "${{ vars.count }}"),
    ],
)
def test_results(project, text, value):
    assert value_of(project, text) == value


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("vars.cuont", "did you mean 'count'"),
        ("[vars.nope]", "'vars.nope' is undefined"),
        ("vars.nope | tojson", "'vars.nope' is undefined"),
        ("vars.broken", "'cluster.labels.missing' is undefined"),
        ("1 +", "invalid expression"),
        ("1 / 0", "division by zero"),
        ("vars.items | random", "No filter named 'random'"),
        ("has", "not data"),
        ("''.__class__", "can't use '__class__'"),
        ("has.__globals__", "can't use"),
        ("vars._evaluator", "can't use"),
        ("'{0.__class__}'.format(1)", "can't use 'format'"),
        ("vars.items.append(1)", "can't use 'append'"),
        ("lipsum()", "undefined"),
        ("9 ** 9 ** 9", "beyond 2^53"),
        ("9 ** (9 ** 9)", "too big"),
        ("'a' * 10 ** 10", "too big"),
        ("[[0] * 9999] * 9999", "too big"),
        ("range(10 ** 9) | list", "too big"),
        ("'a' | center(10 ** 10)", "too big"),
        ("'%999999999999d' % 1", "too big"),
        ("('a' * 99999).replace('a', 'b' * 99999)", "too big"),
        ("range(99999) | join('b' * 99999)", "too big"),
        ("(" * 500 + "1" + ")" * 500, "nested too deeply"),
    ],
)
def test_failures_name_the_line(project, text, said):
    project.app(f"values: {{v: {json.dumps('${{ ' + text + ' }}')}}}", top=VARS)
    message = project.refused()
    assert said in message
    assert "stacks/base/stack.yaml:" in message and "addon app, on cluster dev" in message


def test_keys_take_expressions(project):
    project.app("values:\n  hosts:\n    ${{ cluster.name }}.example.com: 1")
    assert project.values() == {"hosts": {"dev.example.com": 1}}


def test_a_var_stays_text_everywhere(project):
    project.config(
        f"vars:\n  text: {json.dumps(HOSTILE.replace('${{', '$${{'))}\n  again: ${{{{ vars.text }}}}"
    )
    data = """\
data:
  plain: ${{ vars.again }}
  quoted: "<${{ vars.text }}>"
  block: |-
    ${{ vars.text }}
  {% set captured %}${{ vars.text }}{% endset %}
  captured: ${{ captured }}
  # ${{ vars.text }}
  literal: $${{ x }} ${#array[@]} {{ y }}
"""
    project.write("stacks/base/one.yaml.j2", manifest(rest=data))
    project.app("""
        values: {v: '${{ vars.again }}'}
        manifests: [one.yaml.j2]
        patches:
          - target: {kind: Deployment}
            patch: |
              - op: add
                path: /x
                value: ${{ vars.text }}
    """)
    assert project.values() == {"v": HOSTILE}
    (only,) = project.documents("addons/app/manifests/one.yaml")
    assert only["data"] == {
        **dict.fromkeys(("plain", "block", "captured"), HOSTILE),
        "quoted": f"<{HOSTILE}>",
        "literal": "${{ x }} ${#array[@]} {{ y }}",
    }
    (patch,) = project.release()["spec"]["postRenderers"][0]["kustomize"]["patches"]
    assert yaml.safe_load(patch["patch"]) == [{"op": "add", "path": "/x", "value": HOSTILE}]


def test_templates_keep_types_and_block_layout(project):
    rest = """\
spec:
  number: ${{ 1 + 1 }}
  text: "${{ 1 + 1 }}"
  flow: {a: ${{ [1] }}, b: x}
  inline: {% if true %}yes please{% endif %}
  script: |
    {% for n in [1, 2] %}
    echo ${{ n }}
    {% endfor %}
"""
    project.write("stacks/base/one.yaml.j2", manifest("Thing", api="example.com/v1", rest=rest))
    project.app(content="manifests: [one.yaml.j2]")
    project.run("render")
    assert project.documents("addons/app/manifests/one.yaml")[0]["spec"] == {
        "number": 2,
        "text": "2",
        "flow": {"a": [1], "b": "x"},
        "inline": "yes please",
        "script": "echo 1\necho 2\n",
    }


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (
            "{% if true %}\n\n{% endif %}\nb: ${{ vars.nope }}",
            "one.yaml.j2:7:4: error: 'vars.nope' is undefined",
        ),
        ("{% for n in range(9) %}\nk${{ n }}: 1\n{% endfor %}\nb: [", "one.yaml.j2:8"),
        ("{% endif %}", "one.yaml.j2:4:1"),
        ("{% include '/etc/passwd' %}", "only if, for, set"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "too much work"),
        ("{% macro m(x) %}${{ m(x ~ x) }}{% endmacro %}${{ m('a') }}", "too big"),
    ],
)
def test_template_errors_name_the_templates_line(project, body, said):
    project.write("stacks/base/one.yaml.j2", manifest(rest=body))
    project.app(content="manifests: [one.yaml.j2]")
    assert said in project.refused()


@pytest.mark.parametrize(
    ("when", "present"),
    [
        ("cluster.labels.env == 'dev'", True),
        ("${{ has('cni') }}", False),
        ("cluster.labels.gpu", False),
        ("no", False),
    ],
)
def test_when(project, when, present):
    project.app(f"when: {json.dumps(when)}")
    project.cluster("labels: {env: dev, gpu: false}")
    project.run("render")
    assert bool(project.kustomizations()) == present


def test_a_fallback_provider_does_not_count_itself(project):
    project.stack(f"""
        addons:
          app:
            {CHART}
            provides: [cni]
            when: not has('cni')
          user:
            {CHART}
            dependsOn: [cni]
    """)
    project.cluster("provides: [cni]", name="managed")
    project.run("render")
    assert list(project.kustomizations()) == ["app", "user"]
    assert list(project.kustomizations("managed")) == ["user"]
