"""Charts that only some releases of Flux install as Helm would."""

import pytest

from tests.features.deep.charts import LOCAL, chart, keep, thing

SCRIPT = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: |\n    a\n    ---\n    b\n"


@pytest.mark.parametrize(
    ("files", "said", "affected", "spared"),
    [
        ({"templates/a.yaml": SCRIPT}, "with --- inside", "2.8", "2.8.3"),
        ({"crds/a.yaml": thing("v1", "ConfigMap", "a")}, "ConfigMap a is left out", "2.8", "2.8.7"),
    ],
)
def test_a_warning_goes_by_the_release(project, files, said, affected, spared):
    keep(project, chart(files))
    project.app(content=LOCAL)
    for version in (affected, spared):
        project.cluster(f"flux: {{version: '{version}'}}")
        assert (said in project.run("validate", "--deep").stderr) is (version == affected)
