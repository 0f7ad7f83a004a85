"""A detector from ACTS's own files: each setting acts, and a wrong file is named."""

import gzip
import json
import runpy

import numpy as np
import pytest

from recolab.errors import InputError
from recolab.tracking.simulation.settings import Simulation

acts = pytest.importorskip("acts")

HEADER = {"format-version": 0, "value-identifier": "digitization-configuration"}


def detector(folder, **settings):
    return Simulation(**settings).detector(folder)


def smearing(volume, width=0.02):
    readout = {"smearing": [{"index": 0, "stddev": width, "type": "Gauss"}]}
    entries = [{"volume": volume, "value": readout}]
    return json.dumps({"acts-geometry-hierarchy-map": HEADER, "entries": entries})


@pytest.fixture(scope="module")
def barrel(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("barrel")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        runpy.run_path(str(request.config.rootpath / "examples/tracking_detector.py"))
    return folder / "barrel.json"


def test_the_examples_silicon_has_silicons_density(barrel):
    surfaces = json.loads(barrel.read_text())["surfaces"]
    slab = next(surface for surface in surfaces if surface["sensitive"])["material"]["data"][0][0]
    _, _, grams_a_mole, _, moles_in_a_cubic_mm = slab["material"]
    assert 1000 * grams_a_mole * moles_in_a_cubic_mm == pytest.approx(2.33, rel=0.01)


def test_acts_gets_the_scaled_material_and_smearing(tmp_path, barrel):
    from acts.json import TrackingGeometryJsonConverter

    packed, own = tmp_path / "barrel.json.gz", tmp_path / "own.json"
    packed.write_bytes(gzip.compress(barrel.read_bytes()))
    own.write_text(smearing(volume=0), encoding="utf-8-sig")
    made = detector(tmp_path, geometry=packed, digitisation=own, material_scale=2, smearing_scale=3)
    context = acts.GeometryContext.dangerouslyDefaultConstruct()
    surfaces = json.loads(TrackingGeometryJsonConverter().toJson(context, made.geometry))[
        "surfaces"
    ]
    slabs = [surface["material"]["data"][0][0] for surface in surfaces if surface["sensitive"]]
    assert [slab["thickness"] for slab in slabs] == pytest.approx([1.2] * 240)
    assert json.loads((tmp_path / "digitisation.json").read_text()) == json.loads(smearing(0, 0.06))


def test_a_solenoids_field_falls_along_its_axis_as_in_the_textbook(tmp_path, barrel):
    radius, half = 1000, 2000
    field = detector(tmp_path, geometry=barrel, field=3, solenoid=[radius, 2 * half]).field
    cache, z = field.makeCache(acts.MagneticFieldContext()), np.array([0, 700, 1500, 2000])
    found = [field.getField(acts.Vector3(0, 0, at), cache)[2] / acts.UnitConstants.T for at in z]
    shape = sum(end / np.hypot(end, radius) for end in (half - z, half + z))
    assert found == pytest.approx(3 * shape / shape[0], rel=0.01)


@pytest.mark.parametrize(
    ("setting", "text", "message"),
    [
        ("digitisation", smearing(volume=99), "selects none of the sensors"),
        ("digitisation", smearing(volume=0)[:-5], "cut off, or is not a digitisation file"),
        ("digitisation", '[{"volume": 2}]', "is not a digitisation file"),
        ("seeding", '[{"volume": 99}]', "selects none of the sensors"),
        ("seeding", "[]", "selects none of the sensors"),
        ("seeding", '[{"volumes": [2]}]', "is not a selection of layers"),
        ("seeding", smearing(volume=0), "is not a selection of layers"),
    ],
)
def test_a_file_of_another_kind_or_detector_is_named(tmp_path, barrel, setting, text, message):
    (tmp_path / "given.json").write_text(text)
    with pytest.raises(InputError, match=f"given.json.* {message}"):
        detector(tmp_path, geometry=barrel, **{setting: tmp_path / "given.json"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"material_scale": 2}, "1 without a geometry file"),
        ({"digitisation": __file__, "resolution": "odd"}, "left out beside a digitisation file"),
        ({"solenoid": 1200}, "a radius and a length"),
        ({"solenoid": [500, 6000]}, "must enclose the sensors"),
        ({"seed_finding": "loose"}, "tight or odd"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        detector(tmp_path, **settings)
