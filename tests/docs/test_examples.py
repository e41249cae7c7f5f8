"""The manual's YAML is input that stackgen takes."""

import pytest

from stackgen.model.inputs.documents import ClusterDocument, FleetDocument, GroupDocument, StackDocument
from stackgen.model.inputs.validation import check_layer
from stackgen.yamlio.read import Dialect, read_all
from tests.docs import pages
from tests.docs.bootstrap import recommended_flags
from tests.docs.reader import Reader
from tests.project import CHART, CONFIG, REPO, block, manifest

TEAMS = "docs/teams.md"
STORIES = ("a-consumer-with-its-own-repository", "a-tenant-in-the-providers-repository")
# Other tests follow these, as they do every page's opening example.
FOLLOWED = (
    "docs/tutorial.md#",
    "docs/emergency.md#",
    "docs/clusters.md#",
    "docs/stacks.md#tests",
    *(f"{TEAMS}#{x}" for x in STORIES),
)
NOT_INPUT = {
    "docs/ci.md#the-action": "a workflow",
    "docs/ci.md#pre-commit": "pre-commit's settings",
    "docs/performance.md#splitting-the-render-in-ci": "a workflow",
}
# These are only loaded. All others are rendered too.
FRAGMENTS = {
    "docs/adopting.md#renaming-or-moving-an-addon": "no content",
    "docs/catalogue.md#capabilities": "settings for addons that it doesn't define",
    "docs/hubs.md#cluster-stacks": "needs a release",
    "docs/stacks.md#operator-bundles": "needs a bundle",
    "docs/pins.md#air-gaps": "needs `lock`",
    "docs/pins.md#downloads": "needs `lock`",
    "docs/layers.md#opting-out": "settings for addons that it doesn't define",
}
TEMPLATE = "docs/stacks.md#templates"
PLACES = {
    ClusterDocument: "inventory/example.yaml",
    GroupDocument: "inventory/example.yaml",
    FleetDocument: "stackgen.yaml",
    StackDocument: "stacks/base/stack.yaml",
}


def place(example):
    return f"{example.page}#{example.section}"


EXAMPLES = [
    x
    for x in pages.all_blocks("yaml")
    if not place(x).startswith(FOLLOWED) and x not in pages.read(x.page).opening
]
INPUTS = [x for x in EXAMPLES if place(x) not in (*NOT_INPUT, TEMPLATE)]


def as_document(example):
    """The model that an example belongs to, and its text with what the page leaves out."""
    [first, *_] = read_all(example.text, str(example), Dialect.INPUT)
    if "kind" in first:
        return (GroupDocument if first["kind"] == "Group" else ClusterDocument), example.text
    if example.file and example.file.name == "stack.yaml":
        return StackDocument, example.text
    if "stacks" in first:
        return ClusterDocument, f"kind: Cluster\nname: example\n{example.text}"
    if first.keys() & {"chart", "manifests", "source"}:
        return StackDocument, f"addons:\n  app:\n{block(example.text, 4)}"
    missing = [line for line in CONFIG.splitlines(keepends=True) if line.partition(":")[0] not in first]
    return FleetDocument, "".join(missing) + example.text


@pytest.mark.parametrize("example", INPUTS, ids=str)
def test_an_example_loads_and_if_it_is_whole_renders(example, project):
    model, text = as_document(example)
    documents = read_all(text, str(example), Dialect.INPUT)
    assert not [problem for each in documents for problem in check_layer(model, each, ("vars", "addons"))]
    if place(example) in FRAGMENTS:
        return
    project.write("inventory/all.yaml", "")
    project.cluster("provides: [cni]\nstacks: [base]\nvars: {replicas: 2}")
    for name in (name for each in documents if "kind" in each for name in each.get("stacks", ())):
        if name != "base":
            project.stack(f"addons: {{{name}: {{{CHART}}}}}", name=name)
    project.stack(f"addons: {{monitoring: {{{CHART}}}}}", name="monitoring")
    if "extends" in documents[0]:  # the stack that opens its page
        base = pages.read(example.page).opening[0]
        project.write(base.file, base.text)
    project.write(PLACES[model], text)
    project.run("render", "--no-deep")  # the charts are made up


def test_no_exception_outlives_its_example():
    assert {*NOT_INPUT, *FRAGMENTS} <= set(map(place, EXAMPLES))


def test_the_template_keeps_types_as_its_comments_say(project):
    [example] = [x for x in EXAMPLES if place(x) == TEMPLATE]
    project.write("stacks/base/site.yaml.j2", manifest("Site", api="example.com/v1", rest=example.text))
    project.app(top="vars: {replicas: 2, port: 80, hosts: [a, b]}", content="manifests: [site.yaml.j2]")
    project.run("render")
    [site] = project.documents("addons/app/manifests/site.yaml")
    assert site["spec"] == {"replicas": 2, "port": "80", "hosts": ["a", "b"]}


def test_the_bootstrap_folder_sets_the_flags_of_the_table(kustomize, tmp_path):
    rows = [line.split(" | ") for line in (REPO / "docs/clusters.md").read_text().splitlines()]
    table = {row[0].strip("| `"): row[1] for row in rows if row[0].startswith("| `--")}
    assert len(table) == 3
    for controller, flags in recommended_flags(kustomize, tmp_path).items():
        assert flags == [flag for flag, controllers in table.items() if controller in controllers]


def test_the_providers_and_the_consumers_stories(git_server, tmp_path):
    url = git_server.create("stacks")
    provider, consumer = (
        Reader(tmp_path, {"https://git.example.com/platform/stacks.git": url}) for _ in range(2)
    )
    for reader, name, origin in ((provider, "provider", url), (consumer, "shop", git_server.create("shop"))):
        # Without the scaffold's stack and inventory, whose chart `update` would look up.
        for command in (
            f"git clone {origin} {name}",
            f"cd {name}",
            "stackgen init",
            "rm -r stacks inventory",
        ):
            reader.run(command)
        reader.run("mkdir inventory && printf 'kind: Cluster\\nname: lab\\n' > inventory/lab.yaml")
    provider.follow_opening(TEAMS)
    consumer.follow(TEAMS, STORIES[0])
    provider.follow(TEAMS, STORIES[1])


def test_the_readmes_first_steps(tmp_path):
    Reader(tmp_path, {}).follow("README.md", "try-it")


def test_the_stacks_test_fails_as_shown(tmp_path):
    (reader := Reader(tmp_path, {})).run("stackgen init")
    reader.follow("docs/stacks.md", "tests")
