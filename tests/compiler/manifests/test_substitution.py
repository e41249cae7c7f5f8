"""`postBuild` variables, as far as they can be known without a cluster."""

import pytest

from stackgen.compiler.manifests.substitution import UnknownVariableError, substitute
from tests.project import manifest

INLINE = {"substitute": {"APP": "web-Shop", "EMPTY": ""}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${NAME:-${APP}}-x", "web-Shop-x"),
        ("${A:=${B:=${EMPTY:-last}}}", "last"),
        ("a${UNSET}b}", "ab}"),
        ("$${APP} $APP", "${APP} $APP"),
        ("${APP,,} ${APP^} ${APP:4:2} ${APP//-/.}", "web-shop Web-Shop Sh web.Shop"),
    ],
)
def test_what_flux_makes_of_a_text(text, expected):
    assert substitute(text, INLINE) == expected


@pytest.mark.parametrize("text", ["${NAME:-${APP}}", "${APP%-*}", "${APP", "${}", "${A:-" * 2000])
def test_what_cannot_be_known(text):
    with pytest.raises(UnknownVariableError):
        substitute(text, {**INLINE, "substituteFrom": [{"kind": "Secret", "name": "s"}]})


def test_a_name_that_only_the_cluster_knows_is_nobodys_claim(project):
    project.write("stacks/base/page.yaml", manifest("ConfigMap", "'${NAME}'"))
    addon = "{namespace: web, manifests: [page.yaml], flux: {kustomization: {spec: {postBuild: %s}}}}"
    one, two = (addon % f"{{substituteFrom: [{{kind: Secret, name: {x}}}]}}" for x in "ab")
    project.stack(f"addons:\n  one: {one}\n  two: {two}\n")
    project.run("render")
    same = addon % "{substitute: {NAME: page}}"
    project.stack(f"addons:\n  one: {same}\n  two: {same}\n")
    assert "belongs to both" in project.refused()
