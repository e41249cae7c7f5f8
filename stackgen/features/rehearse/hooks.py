"""When Helm runs a hook, and what it leaves."""

from __future__ import annotations

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item


def events_of(item: Item) -> str:
    """Returns a hook's events as it lists them, or nothing for any other object."""
    return str(item.data["metadata"]["annotations"]["helm.sh/hook"]) if item.is_hook else ""


def runs_on(item: Item, event: str) -> bool:
    """Tells whether an object is a Job or Pod that Helm waits for at an event, such as `install`."""
    return item.kind in (("", "Pod"), ("batch", "Job")) and event in events_of(item)


def is_removed(item: Item) -> bool:
    """Tells whether an object is a hook that Helm deletes once it has succeeded."""
    policy = dig(item.data, "metadata", "annotations", "helm.sh/hook-delete-policy")
    return item.is_hook and "hook-succeeded" in str(policy)
