"""The names in a cluster's output. In Flux a rename is an uninstall, so they never change."""

ROOT = "stackgen"
SYNC_FILE = "sync.yaml"
ROOT_FOLDER = "root"
ADDONS_FILE = "root/addons.yaml"
RELEASE_FILE = "release.yaml"
MEMORY_FILE = ".stackgen.json"
HEADER = "# Written by stackgen. Change the inputs, not this file.\n"

CLUSTER_LABEL = "stackgen/cluster"
STACK_LABEL = "stackgen/stack"
ADDON_LABEL = "stackgen/addon"
DIGEST = "stackgen/digest"
VERSION = "stackgen/version"
PAUSED = "stackgen/paused"

PRUNE = "kustomize.toolkit.fluxcd.io/prune"
RECONCILE = "kustomize.toolkit.fluxcd.io/reconcile"
