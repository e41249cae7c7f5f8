"""The conversion of a cluster stack's addon charts and their stages to addons."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import as_text, dig
from stackgen.deep.content.chart import below
from stackgen.deep.content.contents import maps
from stackgen.features.importers.cluster_stack.origin import SHARED_VALUES, STAGES, Origin, parse
from stackgen.features.importers.cluster_stack.values import Converted, convert_values, plain_values
from stackgen.model.files import FileTree
from stackgen.model.inputs.addon import holds_credentials
from stackgen.model.plan import Object
from stackgen.yamlio.text import decode

_RELEASE = "cluster-addon"  # the operator renders every chart under this name
_OVERWRITE = "overwrite.yaml"
_FIRST, _UPGRADE = "AfterControlPlaneInitialized", "BeforeClusterUpgrade"
_TAKEN = ("cluster", "cluster-ready", "cluster-class", "node-images")
_VITAL = ("cni", "ccm", "csi", _RELEASE)  # uninstalling one of these cuts off nodes or volumes


@dataclass
class Addons:
    settings: dict[str, Object] = field(default_factory=dict)
    files: FileTree = field(default_factory=dict)


def convert_addons(origin: Origin) -> Addons:
    addons = Addons()
    if "Chart.yaml" in origin.addon_charts:
        origin.used.add(SHARED_VALUES)
        values = convert_values(origin, origin.files.get(SHARED_VALUES, b""), SHARED_VALUES)
        _add(origin, addons, _RELEASE, origin.addon_place, origin.addon_charts, values, [])
        return addons
    for folder, waits in _stages(origin).items():
        tree, place = below(origin.addon_charts, folder), f"{origin.addon_place}/{folder}"
        values = convert_values(origin, tree.pop(_OVERWRITE, b""), f"{place}/{_OVERWRITE}")
        _add(origin, addons, folder, place, tree, values, waits)
    if addons.settings:
        origin.omit(
            origin.addon_place,
            f"each chart is a Helm release named after its addon, not {_RELEASE}: names and labels "
            "that hold the release's name change, so don't move a running cluster to this stack unchecked",
        )
    return addons


def _stages(origin: Origin) -> dict[str, list[str]]:
    """Returns the charts to install, each with those that it waits for.

    Their order alone is not kept. The operator doesn't wait between charts and Flux would: nothing before
    the cloud controller could become ready, since the nodes are tainted until it runs.
    """
    hooks = origin.document(STAGES).get("addonStages")
    hooks = hooks if isinstance(hooks, dict) else {}
    folders = sorted(p.partition("/")[0] for p in origin.addon_charts if p.partition("/")[2] == "Chart.yaml")
    charts: dict[str, list[str]] = {}
    for hook in sorted(hooks, key=lambda hook: hook != _FIRST):
        awaited: list[str] = []
        for stage in maps(hooks[hook]):
            name, action = as_text(stage.get("name")), stage.get("action")
            if action != "apply":
                origin.omit(
                    STAGES, f"{hook}: '{action}' of {name} is left out; Flux prunes what a release drops"
                )
                continue
            if name not in folders:
                message = f"the stage '{name}' has no chart in {origin.addon_place}"
                raise InputError(message, getattr(stage, "mark", Mark(STAGES)), "add it, or remove the stage")
            if name not in charts and hook != _FIRST:
                origin.omit(STAGES, f"{name} was applied only at {hook}; now new clusters get it too")
            charts.setdefault(name, list(awaited))
            if dig(stage, "waitForPreCondition", "conditions"):
                origin.omit(STAGES, f"{hook}: the condition before {name} is left out; use dependsOn")
            if dig(stage, "waitForPostCondition", "conditions"):
                origin.omit(STAGES, f"{hook}: later charts wait for the health of {name}, not its condition")
                awaited.append(name)
    if hooks.get(_UPGRADE):
        origin.omit(
            STAGES, f"{_UPGRADE}: addons don't hold an upgrade back; release them first, then the version"
        )
    for name in sorted(set(folders) - set(charts)):
        origin.omit(f"{origin.addon_place}/{name}", "no stage applies it, so it is left out")
    return charts


def _add(
    origin: Origin,
    addons: Addons,
    folder: str,
    place: str,
    tree: FileTree,
    given: Converted,
    waits: list[str],
) -> None:
    name, values = _addon_name(folder), given.values
    if name in addons.settings:
        raise InputError(f"two charts would both be the addon '{name}'", Mark(place), "rename one")
    dependencies = maps(parse(tree["Chart.yaml"], f"{place}/Chart.yaml").get("dependencies"))
    missing = [each for each in dependencies if not _is_vendored(each, tree)]
    chart = _upstream(missing[0], tree) if missing and len(dependencies) == 1 else None
    if chart:
        chart["version"] = origin.ranges.get(folder, chart["version"])
        file = f"{place}/values.yaml"
        layers = (plain_values(decode(tree.get("values.yaml", b""), file), file), values)
        below_it, over = (_unwrapped(origin, place, each, missing[0]) for each in layers)
        values = _merged(below_it, over)
    else:
        chart = {"path": f"charts/{name}"}
        addons.files |= {f"charts/{name}/{path}": content for path, content in tree.items()}
        if missing:
            names = ", ".join(as_text(each.get("name")) for each in missing)
            origin.omit(place, f"it lacks {names}: run `helm dependency update` in charts/{name}")
    settings = {
        "namespace": "kube-system",
        "dependsOn": ["cluster", *map(_addon_name, waits)],
        "waitFor": sorted(given.facts),
        "protect": name in _VITAL,
        "chart": chart,
        "values": values,
    }
    addons.settings[name] = {key: value for key, value in settings.items() if value}


def _addon_name(folder: str) -> str:
    name = re.sub("[^a-z0-9]+", "-", folder.lower())[:40].strip("-")
    return f"addon-{name}".strip("-") if name in _TAKEN or not name else name


def _is_vendored(dependency: Object, tree: FileTree) -> bool:
    pattern = re.compile(rf"charts/{re.escape(as_text(dependency.get('name')))}(?:/Chart\.yaml|-v?\d.*\.tgz)")
    return any(map(pattern.fullmatch, tree))


def _upstream(dependency: Object, tree: FileTree) -> Object | None:
    """Returns the `chart` that an umbrella chart only wraps, or None if the umbrella must stay.

    An alias or a condition would be lost without the umbrella.
    """
    name, url, version = (as_text(dependency.get(key) or "") for key in ("name", "repository", "version"))
    if (
        any(path.startswith(("templates/", "crds/")) for path in tree)
        or dependency.keys() - {"name", "alias", "repository", "version"}
        or dependency.get("alias", name) != name
        or holds_credentials(url)
        or not version
    ):
        return None
    if url.startswith("oci://"):
        return {"url": f"{url.rstrip('/')}/{name}", "version": version}
    return {"url": url, "name": name, "version": version} if url.startswith(("http://", "https://")) else None


def _unwrapped(origin: Origin, place: str, values: Object, dependency: Object) -> Object:
    name = as_text(dependency["name"])
    for key in sorted(values.keys() - {name, "global"}):
        origin.omit(place, f"the values under '{key}' are left out; they never reached {name}")
    own = values[name] if isinstance(values.get(name), dict) else {}
    return dict(_merged(own, {"global": values["global"]} if values.get("global") else {}))


def _merged(lower: Any, upper: Any) -> Any:
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    return {**lower, **{key: _merged(lower.get(key), value) for key, value in upper.items()}}
