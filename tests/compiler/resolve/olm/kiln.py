"""The bundle of a made-up operator, in memory, to change and convert."""

from pathlib import Path

import pytest
import yaml

from stackgen.base.errors import InputError
from stackgen.compiler.resolve.olm.convert import convert
from stackgen.model.files import TreeFiles

FOLDER = Path(__file__).parent / "bundle"
CSV, CRD, ANNOTATIONS = "manifests/csv.yaml", "manifests/crd.yaml", "metadata/annotations.yaml"


class Kiln:
    def __init__(self):
        self.texts = {str(p.relative_to(FOLDER)): p.read_text() for p in sorted(FOLDER.rglob("*.yaml"))}

    def edit(self, old, new, file=CSV):
        """Replace the first occurrence."""
        assert old in self.texts[file]
        self.texts[file] = self.texts[file].replace(old, new, 1)
        return self

    def add(self, file, content):
        self.texts[file] = content if isinstance(content, str | bytes) else yaml.safe_dump(content)
        return self

    def modes(self, *supported):
        """Also drops the conversion webhook, which allows AllNamespaces only."""
        csv = yaml.safe_load(self.texts[CSV])
        del csv["spec"]["webhookdefinitions"][2]
        for mode in csv["spec"]["installModes"]:
            mode["supported"] = mode["type"].removesuffix("s").removesuffix("Namespace") in supported
        return self.add(CSV, csv)

    def convert(self, watch=None, namespace="ops"):
        tree = {f"kiln/{p}": t.encode() if isinstance(t, str) else t for p, t in self.texts.items()}
        return convert(TreeFiles(tree), "kiln", namespace, watch)

    def problems(self, *arguments):
        with pytest.raises(InputError) as caught:
            self.convert(*arguments)
        assert all(problem.hint for problem in caught.value.problems)
        return caught.value.problems

    def line(self, mark):
        return self.texts[mark.file.removeprefix("kiln/")].splitlines()[mark.line - 1]


def of_kind(objects, kind):
    return [data for data in objects if data["kind"] == kind]


def only(objects, kind):
    (data,) = of_kind(objects, kind)
    return data
