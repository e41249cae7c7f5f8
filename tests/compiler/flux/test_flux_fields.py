import json

from scripts.flux_fields import table
from tests.project import REPO


def test_the_field_table_matches_the_crds(flux_crds):
    shipped = json.loads((REPO / "stackgen/compiler/flux/fields.json").read_text())
    newest = {path: [*history.values()][-1] for path, history in shipped.items()}
    assert newest == {path: history["2.9"] for path, history in table({"2.9": flux_crds}).items()}
