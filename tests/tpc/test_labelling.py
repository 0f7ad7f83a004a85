import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from recolab.errors import InputError
from recolab.tpc.data.events import Events
from recolab.tpc.data.range_energy import Calibration, main_clusters, range_and_energy
from recolab.tpc.readers.gates import label_by_gates, load_gate
from recolab.tpc.readers.labels import align_labels
from tpc import samples

TRIANGLE = [[0.5, 10.0], [0.5, 20.5], [1.25, 20.5]]


@pytest.mark.parametrize(
    "text",
    [
        "0.5 10\n0.5 20.5\n1.25 20.5",
        "0.5,10\r\n0.5,20.5\r\n\r\n1.25,20.5\r\n",
        "\ufeffMy cut\nEnergy (MeV);Range (mm)\n0,5;10\n0,5;20,5\n1,25;20,5\n;\n",
        "# range, energy\nrange_mm\tenergy\n10\t5e-1\n20.5\t0.5\n20.5\t1.25\n",
        "Energy (keV),Range [cm]\n500,1\n500,2.05\n1250,2.05\n",
        *(
            f"{header}\n1,500\n2.05,500\n2.05,1250\n"
            for header in (
                "R (cm),E_keV",
                '"range, cm","energy, keV"',
                "Track length in cm,Energy deposit (keV)",
                "L/cm,TotalEnergyKeV",
                "Range,Energy\ncm,keV",
                "Range (cm) vs energy (keV)\n# R (cm) E (keV)",
            )
        ),
        "Range-energy gate for 1600 keV protons\n0.5 10 # start\n# 9 9\n0.5\t20.5\n1.25 20.5\n",
        "# energy in MeV and range in mm\n0.5, 10\n0.5, 20.5\n1.25, 20.5\n",
        ",R,E (eV),note\n0,10,5e5,start\n1,20.5,5e5,\n2,20.5,1.25e6,\n",
        json.dumps({"name": "1600 keV", "vertices": TRIANGLE}),
        json.dumps({"yaxis": "E_keV", "vertices": [[r, 1000 * e] for e, r in TRIANGLE]}),
        json.dumps({"name": "p", "xaxis": "range", "vertices": [v[::-1] for v in TRIANGLE]}),
    ],
)
def test_gate_files(tmp_path, text):
    (tmp_path / "gate").write_text(text, encoding="utf-8")
    np.testing.assert_allclose(load_gate(tmp_path / "gate"), TRIANGLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n3 4\n", "three or more"),
        ("1 2\n3 4 5\n6 7\n", "line 2"),
        ("1 2\n3 x\n6 7\n", "line 2: 'x' is not a number"),
        ("1 2O\n3 4\n6 7\n1 9\n", "line 1"),
        ("90,625 2\n3 4\n6 7\n", "decimals or thousands"),
        ('{"name": "p"}', "Cut2D"),
        ("1 2 start\n3 4\n6 7\n1 9\n", "line 1"),
        ("first vertex: 1 2 (start)\n3 4\n6 7\n1 9\n", "line 1"),
        ("0,1\n3.5,4\n6,7\n1,9\n", "column numbers"),
        ("1 2\n#N/A 4\n6 7\n1 9\n", "line 2"),
        ("energy,range_inch\n1,2\n3 ,4\n6,7\n", "unit of range"),
        ("E (channels),R\n1,2\n3,4\n6,7\n", "unit of energy"),
        ("All energies are in keV\n1 2\n3 4\n6 7\n", "line 1: .* other units"),
        ("# range mm energy MeV\n1 2\n3 4\n6 7\n", "line 1: .* another order"),
        ("range,pulse\n1,2\n3,4\n6,7\n", "line 1: .* another order"),
    ],
)
def test_bad_gate_files(tmp_path, text, message):
    (tmp_path / "gate").write_text(text)
    with pytest.raises(InputError, match=message):
        load_gate(str(tmp_path / "gate"))


def test_the_groups_own_gate_holds_1600_kev_protons(reference_data):
    gates = {"p": load_gate(str(reference_data / "tpc/gadget2_pads/1sd_cut.txt"))}
    plane = pd.DataFrame({"energy": [1.8, 0.8], "range": [45, 18]})
    assert label_by_gates(plane, gates).tolist() == ["p", ""]


def test_the_overlap_of_gates_is_left_out():
    square = np.array([[0, 0], [2, 0], [2, 2], [0, 2]])
    plane = pd.DataFrame({"energy": [0.5, 1.5, 2.5, 9], "range": 1})
    gates = {"a": square, "b": square + np.array([1, 0])}
    assert label_by_gates(plane, gates).tolist() == ["a", "", "b", ""]


def test_range_and_energy_of_a_known_track_with_a_stray_hit():
    steps = np.arange(5.0)
    track = np.column_stack([3 * steps, 0 * steps, 2 * 4 * steps, np.full(5, 300)])
    events = Events.from_clouds([np.vstack([track, [0, 30, 400, 200]]), track[:0]])
    calibration = Calibration(counts_per_mev=500, pedestal=100, z_scale=2)
    extent = range_and_energy(events, calibration, "extent")
    np.testing.assert_allclose(extent, [[2, 20], [0, 0]])
    spread = range_and_energy(events, calibration, "spread")
    assert spread["range"][0] == pytest.approx(1.4 * 2.35 * np.std(5 * steps))


@given(st.integers(0, 2**31), st.integers(1, 40))
def test_the_main_cluster_is_scipys(seed, count):
    hits = np.random.default_rng(seed).uniform(0, 30, (count, 4))
    scaled = hits[:, :3] / (7, 7, 20)
    _, clusters = connected_components(cdist(scaled, scaled) <= 1)
    expected = hits[clusters == np.bincount(clusters, hits[:, 3]).argmax()]
    np.testing.assert_array_equal(
        main_clusters(Events.from_clouds([hits[:0], hits]))[1], expected.astype("f")
    )


def labels_from(tmp_path, text, files=("a/run_1.h5",) * 3, numbers=(4, 7, 9)):
    (tmp_path / "labels.csv").write_text(text)
    events = Events(np.empty((0, 4)), np.zeros(3, int), np.array(numbers), np.array(files, object))
    return align_labels(tmp_path / "labels.csv", events).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("event,label\n9,Na\n4,NA\n7,#N/A\n", ["", "", "Na"]),
        ("event,label\n9,none\n4,NaN\n7,N/A\n", ["", "", "none"]),
        ('"","event","kind"\n"1",4,"p"\n"2",7,NA\n', ["p", "", ""]),
        ("run,event,label\n1E+00,4,p\0\n1,7,p\n", ["p", "p", ""]),
        ("event,tracks\n4,1\n7,NA\n9,4\n", ["0-2 tracks", "", "4-5 tracks"]),
        ("event,tracks\n4,5\n7,6\n9,2\n", ["4-5 tracks", "", "0-2 tracks"]),
        ("# event tracks\n4.0e+00 3.0e+00\n7.0e+00 nan\n", ["3 tracks", "", ""]),
        (
            "Run 1\n\nLabel;Event number;note\nProton ;4.0;x\n;7;\nproton;9;\n",
            ["Proton", "", "Proton"],
        ),
        ("event,kind\n4,1.0\n7,1\n7,1\n9,02\n", ["1", "1", "02"]),
        (
            "Event number,Number of tracks\n4,0\n7,3.0\n9,5\n",
            ["0-2 tracks", "3 tracks", "4-5 tracks"],
        ),
    ],
)
def test_label_files(tmp_path, text, expected):
    assert labels_from(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("event,label\n4,p\n5,p\n", "event 5, on line 3"),
        ("event,label\n4,p\n4,a\n", "line 3: event 4 already"),
        ("event,label\n4.5,p\n", "line 2: event must be a whole number"),
        ("event,kind,note\n4,p,x\n", "data.label_column"),
        ("event,tracks\n4,1\n7,2\n9,?\n", "line 4: '.' is no number of tracks"),
        ("run,event,label\n2,4,p\n", "not in the data"),
        ("event,label\n4,\n", "has no label"),
        ("file,event,label\nrun_2.h5,4,p\n", "not in the data"),
    ],
)
def test_bad_label_files(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        labels_from(tmp_path, text)


def test_runs_that_share_event_numbers_need_a_file_column(tmp_path):
    runs = {"files": ("d/run_1.h5", "d/run_11.h5", "e/run_2.h5"), "numbers": (4, 4, 4)}
    text = "file,event,label\nrun_11,4,b\nrun_1.h5,4,a\ne\\run_2.h5,4,c\n"
    assert labels_from(tmp_path, text, **runs) == ["a", "b", "c"]
    text = "run,event,label\n11,4,b\n001,4,a\n2.0,4,c\n"
    assert labels_from(tmp_path, text, **runs) == ["a", "b", "c"]
    with pytest.raises(InputError, match="`file` column"):
        labels_from(tmp_path, "event,label\n4,a\n", **runs)


def test_the_split_is_disjoint_whole_and_stratified():
    data = samples.data("data.simulation.events=600")
    numbers = data.events.numbers[np.concatenate(data.split)]
    assert sorted(numbers) == data.labelled.events.numbers.tolist()
    for part, share in zip(data.split, (0.7, 0.1, 0.2), strict=True):
        for name in ("alpha", "proton"):
            assert abs((data.labels[part] == name).sum() - share * (data.labels == name).sum()) <= 1
