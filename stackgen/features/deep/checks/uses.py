"""Which clusters and addons use each image and chart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from stackgen.deep.content.contents import ChartUse, Cluster


@dataclass
class Users:
    clusters: set[str] = field(default_factory=set)
    addons: set[str] = field(default_factory=set)


@dataclass
class Uses:
    images: dict[str, Users]
    charts: dict[ChartUse, Users]


def uses_of(clusters: Mapping[str, Cluster]) -> Uses:
    images, charts = dict[str, Users](), dict[ChartUse, Users]()
    for cluster, addons in clusters.items():
        for addon, contents in addons.items():
            for users in (
                *(images.setdefault(image, Users()) for image in contents.images),
                *(charts.setdefault(chart, Users()) for chart in contents.charts),
            ):
                users.clusters.add(cluster)
                users.addons.add(addon)
    return Uses(dict(sorted(images.items())), dict(sorted(charts.items())))
