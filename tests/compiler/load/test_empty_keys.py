"""A key with nothing under it."""

import pytest

from stackgen.compiler.load.layer import tidy
from stackgen.yamlio.read import Dialect, read_map


def tidied(text):
    return tidy(read_map(text, "stack.yaml", Dialect.INPUT))


@pytest.mark.parametrize("key", ["dependsOn", "valuesFiles", "permissions", "values", "namespaceMetadata"])
def test_an_addons_empty_list_or_map_is_dropped(key):
    assert tidied(f"addons:\n  app:\n    {key}:\n") == {"addons": {"app": {}}}


@pytest.mark.parametrize("key", ["chart", "each", "watchNamespaces", "namespace"])
def test_a_null_that_overrides_a_lower_layer_stays(key):
    assert tidied(f"addons:\n  app:\n    {key}:\n") == {"addons": {"app": {key: None}}}


def test_a_documents_empty_list_or_map_is_dropped():
    assert tidied("vars:\nlabels:\nprovides:\ndefaults:\nselector:\n") == {"selector": None}
