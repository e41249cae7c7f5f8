"""The list of cases, and what they are built from."""

from collections.abc import Callable
from typing import NamedTuple

STACK = "stacks/base/stack.yaml"
MEGABYTE = "x" * 1_000_000


class Case(NamedTuple):
    build: Callable
    place: str
    said: str


CASES = {}


def case(place, said):
    def add(build):
        CASES[build.__name__] = Case(build, place, said)
        return build

    return add


def lines(template, times, start=0):
    return "".join(template.format(n=n, next=n + 1) + "\n" for n in range(start, start + times))


def laughs(levels, merge=False):
    text = "a0: &a0 {k: v}\n"
    for n in range(levels):
        aliases = ", ".join([f"*a{n}"] * 9)
        text += f"a{n + 1}: &a{n + 1} " + (f"{{<<: [{aliases}]}}\n" if merge else f"[{aliases}]\n")
    return text


def values_file(project, text, name="v.yaml"):
    project.write(f"stacks/base/{name}", text.encode())
    project.app(f"valuesFiles: [{name}]")


def manifests(project, text, name="m.yaml", more=""):
    project.write(f"stacks/base/{name}", text.encode())
    project.app(more, content=f"manifests: [{name}]")


def with_vars(project, text, read):
    project.app(f"values: {{v: '${{{{ {read} }}}}'}}", top="vars:\n" + text)
