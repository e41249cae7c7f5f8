"""Losses in words."""

from __future__ import annotations

from collections.abc import Iterable

from stackgen.base.errors import join_names
from stackgen.base.versions import parse_version
from stackgen.model.layout import PRUNE, STATE_FILE
from stackgen.model.loss import Also, Change, Effect, Loss

MANY = 3
"""From this many on, addons that suffer the same are named together."""

_CHANGES = {
    Change.ADDON_GONE: "the addon is no longer on the cluster",
    Change.SWITCHED_OFF: "the addon is switched off",
    Change.PROTECTED_SWITCHED_OFF: "the protected addon is switched off",
    Change.SWITCHED_OFF_BEFORE_PROTECTED: (
        "the addon is switched off before its protection is rendered (ship `protect` alone first)"
    ),
    Change.OLDER_SWITCH: "the cluster now falls under an older `enabled: false` ({subject})",
    Change.RELEASE_UNUSED: (
        "no spoke uses {subject} any more in git (while a live cluster may, keep it with `prepare`)"
    ),
    Change.WAITS_FOR_FACT: "it is installed, and now waits for {subject}",
    Change.PROVIDER_SWAPPED: "the provider of '{subject}' changes from {old} to {new}",
    Change.ROOT_RENAMED: "the root Kustomization {old} becomes {new}",
    Change.RENAMED: "{subject} becomes {new}",
    Change.REMOVED: "{subject} is renamed or removed",
    Change.OTHER_SOURCE: "the Kustomization now reads {new}",
    Change.OTHER_KUBECONFIG: "{subject} is aimed at another cluster or kubeconfig",
    Change.OTHER_SIDE: "its Kustomization turns from the {old} to the {new}",
    Change.MOVED: "{subject} move from {old} to {new}",
    Change.RELEASE_FIELD: "the {subject} changes from {old} to {new}",
    Change.OBJECT_LEAVES: "{subject} leaves the addon",
    Change.OBJECT_LEAVES_PAUSED: "{subject} leaves the paused addon",
    Change.OBJECT_LEAVES_CHART: "{subject} leaves the {old}",
    Change.OBJECT_UNINSTALLED: "{subject} goes with {old}",
    Change.OBJECT_RENAMED: "{subject} becomes {new} in the {old}",
    Change.OBJECT_MOVES: "{subject} moves from {old} to {new}",
    Change.OBJECT_FORCED: "the immutable {new} of {subject} changes, and `force` is on",
    Change.NAMESPACE_GONE: "its Namespace {subject} is deleted with the objects of {old}",
    Change.BASE_UNBUILT: "what it held can't be built ({subject})",
    Change.BASE_UNFETCHED: "what it held can't be fetched ({subject})",
    Change.OUT_OF_SIGHT: "it held {subject}, and can't be looked into any more",
    Change.ADDON_VERSION: "it goes from {old} to {new}, and its maxMinorStep is {subject}",
    Change.KUBERNETES_VERSION: "Cluster {subject} goes from Kubernetes {old} to {new}",
    Change.CLUSTER_GONE: "the cluster is gone from the inventory",
    Change.CLUSTER_LEFT: "its Cluster API Cluster leaves the output of hub {subject}",
    Change.PAUSED_ON_RELEASE: "the cluster leaves its release while its Cluster is paused",
    Change.OTHER_HUB: "the cluster moves from {old} to {new}",
    Change.HUB_WITHOUT_SPOKES: "the hub's output would come back without that of {subject}",
    Change.HUB_WITHDRAWS: "the hub drops what the output of {subject} still needs",
    Change.STATE_DAMAGED: f"{STATE_FILE} and the output are damaged, and git has no copy",
    Change.HISTORY_MISSING: "there is no output, and this shallow clone can't show whether it was deleted",
}

_UNINSTALLS = "uninstalls {addon} from {{where}}"
_REINSTALLS = "uninstalls and reinstalls {addon} on {{where}}"
_LEAVES = "leaves {addon} running, unmanaged, on {{where}}"
_DELETES = "deletes objects of {addon} on {{where}}"
_REPLACES = "replaces {addon} on {{where}}"
_UNMANAGED = "left running, unmanaged"
_IF_PROTECTED = "provided that the protection has reached the cluster"

# The headline, and the sentence.
_EFFECTS = {
    Effect.UNINSTALLED: (_UNINSTALLS, "Flux uninstalls it"),
    Effect.ORPHANED: (_LEAVES, f"it is {_UNMANAGED}, {_IF_PROTECTED}"),
    Effect.LEFT_RUNNING: (_LEAVES, f"it is {_UNMANAGED}"),
    Effect.RELEASE_LEFT: (_LEAVES, f"the release is {_UNMANAGED}"),
    Effect.PAUSED_RELEASE_LEFT: (_LEAVES, f"the paused release is {_UNMANAGED}"),
    Effect.LEFT_ON_OLD_CLUSTER: (
        _LEAVES,
        f"if that is another cluster, what it installed is {_UNMANAGED}, on the old one",
    ),
    Effect.SOURCE_FAILS: (_LEAVES, f"its source fails and nothing is pruned, so it is {_UNMANAGED}"),
    Effect.SPOKES_LEFT: (_LEAVES, f"its spokes are {_UNMANAGED}"),
    Effect.TAKEN_OVER: (_REPLACES, f"the new one takes over, {_IF_PROTECTED}"),
    Effect.RELEASE_UNINSTALLED: ("uninstalls a release of {addon} from {{where}}", "Flux uninstalls release"),
    Effect.RELEASE_REINSTALLED: (_REINSTALLS, "Flux uninstalls the release and installs it again"),
    Effect.PRUNED: (_DELETES, "Flux prunes what is not there"),
    Effect.ALL_APPLIED_DELETED: (_DELETES, "Flux deletes all it applied"),
    Effect.OLD_OBJECTS_DELETED: (_DELETES, "Flux deletes the old ones"),
    Effect.INSTANCES_DELETED: (_DELETES, "Flux deletes it, and Kubernetes deletes all its instances"),
    Effect.CONTENTS_DELETED: (_DELETES, "Flux deletes it, and Kubernetes deletes everything in it"),
    Effect.CLUSTER_DESTROYED: (_DELETES, "Flux deletes it, and Cluster API destroys the cluster"),
    Effect.DATA_DELETED: (_DELETES, "Flux deletes it, and its data may go with it"),
    Effect.VOLUMES_ABANDONED: (
        _DELETES,
        "Flux deletes it and its pods, and under another name it starts on empty volumes",
    ),
    Effect.ADDRESS_RELEASED: (_DELETES, "Flux deletes it, and its load balancer's address is given up"),
    Effect.RESOURCE_DELETED: (_DELETES, "Flux deletes it, and its operator may delete what it stands for"),
    Effect.DELETED: (_DELETES, "Flux deletes it"),
    Effect.DELETED_WITH_NAMESPACE: (_DELETES, "Kubernetes deletes all that it has there, protected or not"),
    Effect.HAND_EDITS_DELETED: (_DELETES, "Flux deletes it, hand edits included"),
    Effect.PRUNED_ON_WRONG_CLUSTER: (_DELETES, "Flux would prune on the wrong cluster"),
    Effect.ROOT_AWAITED: (_REPLACES, "addons wait for the new root until sync.yaml is applied again"),
    Effect.UNORDERED_SWAP: (_REPLACES, "nothing orders the swap, so both or neither may run for a time"),
    Effect.MINOR_DOWNGRADE: (_REPLACES, "a control plane can't go back a minor version"),
    Effect.PATCH_DOWNGRADE: (_REPLACES, "Cluster API refuses any lower version"),
    Effect.MACHINES_DELETED: (
        "deletes machines of {addon} on {{where}}",
        "Cluster API deletes its machines at once",
    ),
    Effect.LOSES_RELEASE: (
        _LEAVES,
        "it is left running, and could never replace a machine once the hub drops its templates and images",
    ),
    Effect.MINOR_SKIPPED: (_REPLACES, "an upgrade can't skip a minor version"),
    Effect.UPGRADES_ADD_UP: (_REPLACES, "while it is paused, upgrades would add up and skip a minor"),
    Effect.STEP_TOO_BIG: (_REPLACES, "that is too many minor versions at once"),
    Effect.CONTENTS_UNKNOWN: ("may delete objects of {addon} on {{where}}", "nothing says what this deletes"),
    Effect.NO_ADDONS: (_REPLACES, "no addon is on it"),
    Effect.REFUSED: (_REPLACES, "that is refused"),
    Effect.UNKNOWN: (_REPLACES, "nothing says what this would uninstall"),
}

_REMEDIES: dict[Change | Effect, str] = {
    Change.WAITS_FOR_FACT: "restore the fact; to remove the addon, set enabled: false",
    Change.OTHER_SIDE: "give the new form of the addon another name",
    Change.HUB_WITHOUT_SPOKES: "render the hub and those spokes together, or restore their folders from git",
    Change.HUB_WITHDRAWS: "render the hub and those spokes together",
    Effect.MINOR_DOWNGRADE: "stay on {major}.{minor}",
    Effect.PATCH_DOWNGRADE: "stay on {old}; to go back, release the older content with that version",
    Effect.LOSES_RELEASE: (
        "give hub {subject} `prepare: {{{old}: [{new}]}}` while the Cluster exists, and render both"
    ),
    Effect.MINOR_SKIPPED: "move it to {major}.{next} first, and go on once it runs that",
    Effect.UPGRADES_ADD_UP: "resume the addon",
    Effect.STEP_TOO_BIG: "take it through the minor versions between, and go on once it runs each",
}

_KEEP = "`helm.sh/resource-policy: keep`"
_OBJECT_CHANGES = (
    Change.OBJECT_LEAVES,
    Change.OBJECT_LEAVES_CHART,
    Change.OBJECT_UNINSTALLED,
    Change.OBJECT_MOVES,
)
_IF_RENAMED = "if {new} is its new name, give that `formerName: {old}`, and it keeps running"
_ADVICE = {
    Change.OBJECT_RENAMED: "to keep it in use, keep its name with the chart's values or a patch",
    Change.OBJECT_FORCED: "to keep it, leave that field as it is",
    Change.NAMESPACE_GONE: "to keep it, keep the Namespace from being deleted with {old}",
}


def headline(loss: Loss) -> str:
    """Say in a few words what happens, with `{where}` in the place of the clusters."""
    effect, also, _ = loss.consequence
    text = _REINSTALLS if effect is Effect.UNINSTALLED and Also.APPLIED_AGAIN in also else _EFFECTS[effect][0]
    if loss.consent.state == "impossible":
        text = "can't be done on {{where}}" if loss.addon == "*" else "can't be done to {addon} on {{where}}"
    return text.format(addon="every addon" if loss.addon == "*" else loss.addon)


def change_text(loss: Loss) -> str:
    """Say what differs in the output."""
    return _CHANGES[loss.cause.change].format_map(loss.cause._asdict())


def effect_text(loss: Loss) -> str:
    """Say what the change does to the cluster."""
    effect, also, objects = loss.consequence
    text = _EFFECTS[effect][1]
    if Also.BY_HELM in also:
        text = text.replace("Flux", "Helm", 1)
    if Also.IF_NEVER_UPGRADED in also:
        text += ", if this is the release's first upgrade"
    if Also.MANIFESTS_DELETED in also:
        text += "; Flux deletes the manifests"
    if objects:
        text += f"{'' if effect is Effect.RELEASE_UNINSTALLED else ', including'} {join_names([*objects])}"
    if Also.ONCE_RESUMED in also:
        text += ", once it is resumed"
    if Also.KEPT_IN_PAUSE in also:
        text += ", unless it was annotated to stay before the pause"
    if Also.IF_CHART_RENAMED in also:
        text += ", if that chart has another name"
    if Also.INSTALLED_TWICE in also:
        text += f", while {loss.cause.new} installs it too"
    if Also.APPLIED_AGAIN in also:
        text = f"as the old one is deleted, {text}; then the new one applies the addon again"
    return text


def advice(loss: Loss) -> str:
    """Say how to make the change without the loss, or nothing if there is no such way."""
    change, also = loss.cause.change, loss.consequence.also
    if change is Change.ADDON_GONE and loss.cause.new:
        return _IF_RENAMED.format_map(loss.cause._asdict())
    if change is Change.REMOVED and loss.consequence.effect is Effect.MACHINES_DELETED:
        return "to replace a pool, add the new one in an earlier commit, and wait for its machines"
    if change not in _OBJECT_CHANGES:
        return _ADVICE.get(change, "").format_map(loss.cause._asdict())
    if Also.KEPT_IN_PAUSE in also:
        return "to keep it, resume the addon in an earlier commit, so that its annotation reaches the cluster"
    if Also.BY_HELM not in also:
        return f"to keep it, annotate it `{PRUNE}: disabled` in an earlier commit"
    if change is Change.OBJECT_MOVES and Also.ON_UNINSTALL not in also:
        beside = "" if Also.FROM_AFAR in also else f"in the manifests of {loss.addon} or "
        return (
            f"to keep it, annotate the new copy {_KEEP}, "
            f"and put that {beside}in an addon that {loss.addon} depends on"
        )
    return f"to keep it, annotate it {_KEEP} in an earlier commit, with the chart's values or a patch"


def remedy(loss: Loss) -> str:
    """Say what to do in place of a change that no consent can cover."""
    text = _REMEDIES.get(loss.cause.change) or _REMEDIES[loss.consequence.effect]
    major, minor, _ = version.numbers if (version := parse_version(loss.cause.old)) else (0, 0, 0)
    return text.format(major=major, minor=minor, next=minor + 1, **loss.cause._asdict())


def describe(losses: Iterable[Loss]) -> list[str]:
    """Return one line for each loss, however many clusters share it. Addons that go alike share one too."""
    by_addon: dict[tuple[str, str], list[Loss]] = {}
    for loss in losses:
        by_addon.setdefault((loss.addon, f"{change_text(loss)}; {effect_text(loss)}"), []).append(loss)
    by_text: dict[tuple[str, ...], list[list[Loss]]] = {}
    for (_, text), alike in by_addon.items():
        by_text.setdefault((text, *(loss.cluster for loss in alike)), []).append(alike)
    return [f"{who}: {text}" for (text, *_), groups in by_text.items() for who in _targets(groups)]


def _targets(by_addon: list[list[Loss]]) -> list[str]:
    if len(by_addon) < MANY:
        return [join_names([loss.target for loss in alike], 5) for alike in by_addon]
    addons, clusters = [alike[0].addon for alike in by_addon], [loss.cluster for loss in by_addon[0]]
    return [f"{join_names(addons, len(addons))} on {join_names(clusters, 5)}"]
