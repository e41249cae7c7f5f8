"""Which copy of a stack a cluster runs."""

from __future__ import annotations

from collections.abc import Callable

from stackgen.base.errors import InputError, suggest
from stackgen.base.versions import kubernetes_in_range
from stackgen.model.fleet import Cluster, Fleet, Stack, StackRef
from stackgen.model.inputs.rollout import Channel, state_file, wave_of

Chooser = Callable[[Fleet, Cluster, str, StackRef], Stack]


def choose(fleet: Fleet, cluster: Cluster, name: str, choice: StackRef) -> Stack:
    """Returns the working copy or release of a stack that a cluster's `version` or `channel` means."""
    if substitute := fleet.substitutes.get((cluster.name, name)):
        return substitute
    releases = fleet.releases.get(name, {})
    version = choice.version
    if choice.channel:
        version = subscribed_release(fleet, cluster, name, _channel(fleet, name, choice))
        if not fleet.rollout.is_staged and not wave_of(fleet.rollout.policy(name).waves, cluster.labels):
            hint = "label the cluster, or end `rollout.waves` with a wave that has no selector"
            raise InputError(
                f"the cluster follows a channel of '{name}', and is in no wave", choice.mark, hint
            )
    if version and version not in releases:
        hint = suggest(version, releases) or f"run `stackgen release {name} {version}`"
        raise InputError(f"stack '{name}' has no release {version}", choice.mark, hint)
    if not version and name not in fleet.stacks:
        raise InputError(
            f"stack '{name}' has only releases", choice.mark, "choose a `version` or a `channel`"
        )
    return releases[version] if version else fleet.stacks[name]


def lacks_channel(fleet: Fleet, name: str, choice: StackRef) -> bool:
    """Tells whether a choice is of a channel to which no release was promoted yet."""
    return bool(choice.channel) and not (
        name in fleet.states and choice.channel in fleet.states[name].channels
    )


def choose_early(fleet: Fleet, cluster: Cluster, name: str, choice: StackRef) -> Stack:
    """Chooses as `choose` does, but takes the working copy for a channel that has no release yet."""
    if name in fleet.stacks and lacks_channel(fleet, name, choice):
        return fleet.stacks[name]
    return choose(fleet, cluster, name, choice)


def choose_working_copy(fleet: Fleet, cluster: Cluster, name: str, choice: StackRef) -> Stack:
    """Returns what the stack's next release would be, whichever the cluster runs."""
    return fleet.stacks.get(name) or choose(fleet, cluster, name, choice)


def _channel(fleet: Fleet, name: str, choice: StackRef) -> Channel:
    channels = fleet.states[name].channels if name in fleet.states else {}
    if choice.channel not in channels:
        hint = suggest(
            choice.channel or "",
            channels,
            "restore it from git; or if it is new, `stackgen promote` a release to it",
        )
        raise InputError(f"{state_file(name)} has no channel '{choice.channel}'", choice.mark, hint)
    return channels[choice.channel]


def subscribed_release(fleet: Fleet, cluster: Cluster, name: str, channel: Channel) -> str:
    """Returns the release that a channel has a cluster on.

    A cluster that is new to the channel gets the last release that finished, and that it can run.
    """
    if member := channel.clusters.get(cluster.name):
        return member.release
    releases = fleet.releases.get(name, {})
    fitting = (
        v for v in reversed(channel.finished) if v in releases and not out_of_range(cluster, releases[v])
    )
    return next(fitting, channel.finished[-1])


def out_of_range(cluster: Cluster, stack: Stack) -> str | None:
    """Returns why the cluster's Kubernetes version rules the stack out, or None if it doesn't."""
    for allowed in (each.kubernetes for each in stack.lineage):
        if allowed and cluster.kubernetes and not kubernetes_in_range(cluster.kubernetes, allowed):
            return f"{stack.version} needs Kubernetes {allowed}, not {cluster.kubernetes}"
    return None
