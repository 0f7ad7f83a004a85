"""Found tracks as Spyral's cluster files, from which its estimation and its solver go on."""

from pathlib import Path

import h5py
import numpy as np

from recolab.tpc.readers.hdf5 import open_hdf5
from recolab.tpc.readers.reader import HDF5
from recolab.tpc.track_finding.data.found_tracks import FoundTracks
from recolab.tpc.track_finding.data.peaks import z_scales

CLUSTER_COLUMNS = [0, 1, 2, 4, 7]  # of a cloud: x, y, z, the integral and the pad's scale
FORWARD, BACKWARD = 0, 1  # Spyral's directions
ION_CHAMBER = ("ic_amplitude", "ic_centroid", "ic_integral", "ic_multiplicity")


class ClusterWriter:
    """Writes a cluster file for each of Spyral's point cloud files, a chunk of events at a time.

    Each file gets its input's name, in the folder `Cluster`. If two inputs have the same name, the
    later one's goes to `Cluster_2`, and so on. Other kinds of input are passed over.

    Args:
        workspace: The folder that gets `Cluster`, such as Spyral's workspace.

    Attributes:
        written: The cluster file of each input so far, by the input's name.
    """

    def __init__(self, workspace: str | Path) -> None:
        self._workspace = Path(workspace)
        self.written: dict[str, Path] = {}

    def append(self, found: FoundTracks) -> None:
        """Add the events of `found`, whose input files are opened again for the other columns.

        Raises:
            FileExistsError: If a cluster file was there before this writer.
        """
        if found.source.integrals is None:
            return
        for (name, _), rows in found.source.rows_by_run().items():
            if Path(name).suffix.lower() not in HDF5:
                continue
            with open_hdf5(Path(name)) as source:
                if "cloud" not in source:
                    continue
                events = [_read(source["cloud"], number) for number in found.source.numbers[rows]]
                numbers = [*found.source.numbers[rows], *source["cloud"].attrs.values()]
            with self._opened(name) as file:
                group = file.require_group("cluster")
                known = [*group.attrs.values(), *(n for n in numbers if isinstance(n, np.integer))]
                group.attrs.update(min_event=min(known), max_event=max(known))
                _write(group, found, rows, events)

    def _opened(self, name: str) -> h5py.File:
        if name in self.written:
            return h5py.File(self.written[name], "r+", locking=False)
        namesakes = sum(file.name == Path(name).name for file in self.written.values())
        folder = self._workspace / (f"Cluster_{namesakes + 1}" if namesakes else "Cluster")
        folder.mkdir(parents=True, exist_ok=True)
        file = h5py.File(folder / Path(name).name, "x", locking=False)
        self.written[name] = folder / Path(name).name
        return file


def _read(clouds: h5py.Group, number: int) -> tuple[np.ndarray, dict[str, float]]:
    """Return one cloud's `CLUSTER_COLUMNS`, and the attributes that its event keeps."""
    cloud = clouds[f"cloud_{number}"]
    unknown = dict.fromkeys(ION_CHAMBER, -1.0) | {"orig_run": -1, "orig_event": number}
    return cloud[()].reshape(-1, 8)[:, CLUSTER_COLUMNS], unknown | dict(cloud.attrs)


def _write(
    group: h5py.Group,
    found: FoundTracks,
    rows: np.ndarray,
    events: list[tuple[np.ndarray, dict[str, float]]],
) -> None:
    source, counts = found.source, found.events["tracks"].to_numpy()
    first_tracks, scales = counts.cumsum() - counts, z_scales(source)
    directions = np.where(found.tracks["polar"] > 90, BACKWARD, FORWARD)
    for row, (cloud, attributes) in zip(rows, events, strict=True):
        event = group.create_group(f"event_{source.numbers[row]}")
        event.attrs.update(attributes, nclusters=counts[row])
        labels = found.labels[source.starts[row] : source.starts[row + 1]]
        cloud[:, 2] /= scales[row]
        for track in range(counts[row]):
            cluster, hits = event.create_group(f"cluster_{track}"), cloud[labels == track]
            cluster.attrs.update(label=track, direction=directions[first_tracks[row] + track])
            cluster["cloud"] = hits[hits[:, 2].argsort(kind="stable")]
