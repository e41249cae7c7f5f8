"""Other packages ask git through named functions."""

import ast
from pathlib import Path

import stackgen

PACKAGE = Path(stackgen.__file__).parent


def raw_calls(source):
    """The lines that give a checkout git's arguments."""
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args
        if node.func.attr in ("run", "attempt", "text", "fields")
        and any(word in ast.unparse(node.func.value).lower() for word in ("checkout", "inputs", "clone"))
    ]


def test_only_the_adapter_spells_git_arguments():
    found = {str(file.relative_to(PACKAGE)) for file in PACKAGE.rglob("*.py") if raw_calls(file.read_text())}
    assert "adapters/git/push.py" in found
    assert [file for file in found if not file.startswith("adapters/git/")] == []
