# %% [markdown]
# # A geometry file for `data.simulation.geometry`
# Needs the `acts` extra. It writes `barrel.json`: ten layers of silicon staves and no end caps.
# For a detector that you have in ACTS already, the call of `toJson` is all that you need.

# %%
import json
import math
from collections.abc import Iterator
from pathlib import Path

import acts
from acts.json import TrackingGeometryJsonConverter

RADII = (25, 45, 80, 135, 230, 330, 450, 590, 740, 880)  # mm
STAVES = 24
# Radiation length and interaction length in mm, A, Z, and molar density in mol/mm³.
SILICON = {"material": [95.7, 465.2, 28.03, 14.0, 8.29e-5], "thickness": 0.6}


def staves(radius: float) -> Iterator[acts.Surface]:
    """They are tilted, so that neighbours overlap."""
    bounds = acts.RectangleBounds(1.1 * radius * math.tan(math.pi / STAVES), 200 + 2.5 * radius)
    for phi in (number * math.tau / STAVES for number in range(STAVES)):
        place = (
            acts.Transform3(acts.Vector3(radius * math.cos(phi), radius * math.sin(phi), 0))
            * acts.AngleAxis3(phi + math.pi / 2 + 0.1, acts.Vector3(0, 0, 1))
            * acts.AngleAxis3(math.pi / 2, acts.Vector3(1, 0, 0))
        )
        stave = acts.Surface.createPlane(place, bounds)
        stave.assignIsSensitive(True)
        yield stave


margin = acts.ExtentEnvelope(r=[1, 1], z=[1, 1])
blueprint = acts.Blueprint(envelope=margin)
barrel = blueprint.addCylinderContainer("barrel", direction=acts.AxisDirection.AxisR)
barrel.addStaticVolume(acts.Transform3.Identity(), acts.CylinderVolumeBounds(0, 20, 2500), "beam")
for radius in RADII:
    layer = barrel.addLayer(f"layer{radius}")
    layer.layerType = acts.LayerBlueprintNode.LayerType.Cylinder
    layer.surfaces, layer.envelope = list(staves(radius)), margin
options = acts.BlueprintOptions()
options.defaultNavigationPolicyFactory = acts.NavigationPolicyFactory.make().add(
    acts.TryAllNavigationPolicy
)
context = acts.GeometryContext.dangerouslyDefaultConstruct()
geometry = blueprint.construct(options, context, level=acts.logging.WARNING)

# %% Python cannot give a surface material, so that goes into the file.
content = json.loads(TrackingGeometryJsonConverter().toJson(context, geometry))
for surface in content["surfaces"]:
    if surface["sensitive"]:
        surface["material"] = {"type": "homogeneous", "mapMaterial": True, "data": [[SILICON]]}
Path("barrel.json").write_text(json.dumps(content), encoding="utf-8")
