"""Every `stackgen …` in the manual would be accepted. Its reference holds the examples of `--help` too."""

import re
import shlex

import click
import pytest

from stackgen.cli import main
from tests.docs import pages

PLACEHOLDER = re.compile(r"[A-Z_]{3,}|…")


def invocations(line):
    """The arguments of each `stackgen` in a line of shell."""
    lexer = shlex.shlex(re.sub(r"\$\{\{.*?\}\}", "X", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    for word in [*lexer, ";"]:
        if word.strip("();<>|&"):
            words.append(word)
            continue
        while words and ("=" in words[0] or words[0] in ("do", "then", "run:", "-")):
            words.pop(0)
        if words[:1] == ["stackgen"] and words[1:]:
            yield words[1:]
        words = []


def check(arguments, *, whole, command=main):
    """Prose may name a command without its arguments. Files aren't looked for."""
    context = click.Context(command, **main.context_settings)
    given, rest, _ = command.make_parser(context).parse_args(list(arguments))
    if given.get("help") is True:
        return
    for parameter in command.params:
        value = given.get(parameter.name)
        values = [x for x in (value if isinstance(value, list | tuple) else [value]) if isinstance(x, str)]
        if whole and parameter.required and not values:
            raise click.MissingParameter(ctx=context, param=parameter)
        for each in values:
            if not isinstance(parameter.type, click.Path | click.File) and not PLACEHOLDER.fullmatch(each):
                parameter.type.convert(each, parameter, context)
    if isinstance(command, click.Group) and rest and not PLACEHOLDER.fullmatch(rest[0]):
        check(rest[1:], whole=whole, command=command.resolve_command(context, rest)[1])
    elif rest and not isinstance(command, click.Group):
        raise click.UsageError(f"extra arguments: {rest}")


def lines():
    for name in pages.PAGES:
        page = pages.read(name)
        for block in page.blocks:
            yield from ((str(block), line, True) for line, _ in block.commands)
            if block.language == "yaml":
                yield from ((str(block), x, True) for x in re.findall(r"run: (stackgen .*)", block.text))
        yield from ((name, span, False) for span in page.spans if span.startswith("stackgen "))


def test_every_command_line_parses():
    found = [(where, x, whole) for where, line, whole in lines() for x in invocations(line)]
    assert len(found) > 100
    refused = []
    for where, arguments, whole in found:
        try:
            check(arguments, whole=whole)
        except click.ClickException as error:
            refused.append(f"{where}: stackgen {shlex.join(arguments)}: {error.format_message()}")
    assert not refused


@pytest.mark.parametrize(
    "line",
    [
        "stackgen rendre",
        "git pull && stackgen render --pusj",
        "stackgen rollout go",
        "stackgen promote base 1.0.0",
        "stackgen verify --timeout soon | cat",
        "stackgen plan -o yaml",
        "stackgen validate dev",
    ],
)
def test_a_wrong_line_would_be_noticed(line):
    [arguments] = invocations(line)
    with pytest.raises(click.ClickException):
        check(arguments, whole=True)
