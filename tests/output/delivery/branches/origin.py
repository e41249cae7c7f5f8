"""A bare repository that a fleet pushes to."""

from tests.project import Project, git


def switch(project):
    project.edit("stackgen.yaml", "repository: {", "repository: {branchPerCluster: true, ")


class Origin:
    def __init__(self, path, project):
        self.path, self.project = path, project
        git(path.parent, "init", "--bare", "--initial-branch=main", path)
        self.git("config", "receive.denyNonFastForwards", "true")
        self.git("config", "receive.denyDeletes", "true")
        self.git("config", "receive.fsckObjects", "true")
        project.commit()
        project.git("remote", "add", "origin", path.as_uri())

    def git(self, *arguments):
        return git(self.path, *arguments)

    def ship(self, *options, code=0):
        if self.project.git("status", "--porcelain"):
            self.project.commit()
        return self.project.run("render", "--push", *options, code=code)

    def clone(self, name, *options):
        git(self.path.parent, "clone", *options, self.path.as_uri(), name)
        return Project(self.path.parent / name)

    def tips(self):
        listing = self.git(
            "for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", "refs/heads/stackgen/"
        )
        return dict(map(str.split, listing.splitlines()))

    def files(self, branch, *under):
        return self.git("ls-tree", "-r", "--format=%(path) %(objectname)", branch, *under).splitlines()

    def is_current(self, cluster, folder=None):
        wanted = self.files("main", f"rendered/{folder or cluster}")
        return bool(wanted) and self.files(f"stackgen/{cluster}") == wanted

    def log(self, cluster):
        return self.git("log", "--reverse", "--format=%s", f"stackgen/{cluster}").splitlines()

    def hook(self, script):
        hook = self.path / "hooks/pre-receive"
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)
