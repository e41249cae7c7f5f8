"""An addon that points a new Flux at the fleet's own output."""

from tests.project import REPO


def test_output_that_is_not_pushed_yet_is_not_fetched(project, git_server):
    project.write("stacks/base/sync.yaml.j2", (REPO / "stacks/bootstrap/sync.yaml.j2").read_bytes())
    settings = f"syncCluster: new, syncUrl: '{git_server.create('fleet')}', syncBranch: main, syncPath: out"
    project.app(content="manifests: [sync.yaml.j2]", top=f"vars: {{{settings}}}")
    project.cluster("stacks: {base: !unset }", "mgmt")
    project.cluster("hub: mgmt\nkubernetes: '1.34'")
    project.run("validate", "--deep")
    project.edit("stacks/base/sync.yaml.j2", "/root", "/other")
    assert "fleet.git" in project.run("validate", "--deep", code=4).stderr
