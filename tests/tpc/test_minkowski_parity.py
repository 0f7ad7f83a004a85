"""Our ResNet14 against one built from MinkowskiEngine's own modules, as the paper describes it."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from recolab.tpc.simulate import WRITERS
from tpc import samples

ME = pytest.importorskip("MinkowskiEngine")


class Reference(nn.Module):
    def __init__(self, stem=64, widths=(64, 128, 256, 512)):
        from MinkowskiEngine.modules.resnet_block import BasicBlock

        def conv(before, after, size, stride):
            return ME.MinkowskiConvolution(before, after, size, stride, dimension=3)

        super().__init__()
        self.conv1 = nn.Sequential(
            conv(4, stem, 3, 2),
            ME.MinkowskiBatchNorm(stem),
            ME.MinkowskiReLU(),
            ME.MinkowskiMaxPooling(2, 2, dimension=3),
        )
        for number, (before, after) in enumerate(zip((stem, *widths), widths, strict=False), 1):
            shortcut = nn.Sequential(conv(before, after, 1, 2), ME.MinkowskiBatchNorm(after))
            block = BasicBlock(before, after, stride=2, downsample=shortcut, dimension=3)
            self.add_module(f"layer{number}", nn.Sequential(block))
        self.conv5 = nn.Sequential(
            ME.MinkowskiDropout(0.0),
            conv(after, after, 3, 3),
            ME.MinkowskiBatchNorm(after),
            ME.MinkowskiGELU(),
        )
        self.final = ME.MinkowskiLinear(after, 2)

    def forward(self, events, voxel=0.05):
        voxels = []
        for cloud in events:
            lowest = cloud[:, 2].min() if self.training else 0
            voxels.append(np.floor((cloud[:, :3].astype(float) - (0, 0, lowest)) / voxel))
        features = torch.from_numpy(events.points).to(self.final.linear.weight.dtype)
        x = ME.SparseTensor(features, ME.utils.batched_coordinates(voxels))
        x = self.conv5(self.layer4(self.layer3(self.layer2(self.layer1(self.conv1(x))))))
        pooled = ME.MinkowskiGlobalMaxPooling()(x)
        order = pooled.C[:, 0].argsort()
        return pooled.F[order], self.final(pooled).F[order]


@pytest.fixture(scope="module")
def events():
    return samples.simulated("gadget2", 8).events


@pytest.fixture(scope="module")
def full_size():
    return samples.network("experiment=tpc_paper"), Reference().eval()


def test_the_state_dict_is_the_papers(full_size):
    ours, _ = full_size
    assert len(ours.state_dict()) == 86
    assert sum(weight.numel() for weight in ours.parameters()) == 21_424_642


@torch.no_grad()
@pytest.mark.parametrize("direction", ["from theirs", "to theirs"])
def test_weights_load_strictly_and_embeddings_agree(events, direction):
    ours = samples.network("experiment=tpc_paper", "model.inputs.always_from_lowest_z=false")
    theirs = Reference().eval()
    source, target = (ours, theirs) if direction == "to theirs" else (theirs, ours)
    if source is theirs:  # its own initial kernels are so small that 1e-5 would prove nothing
        for name, weight in theirs.named_parameters():
            weight *= 2 if name.endswith("kernel") else 1
    target.load_state_dict(source.state_dict(), strict=True)
    for actual, expected in zip(ours(*samples.tensors(events)), theirs(events), strict=True):
        assert expected.std(dim=0).max() > 1e-3
        samples.assert_close(actual.numpy(), expected.numpy(), 1e-5)


@pytest.mark.parametrize("engine", ["builtin", "minkowski"])
@pytest.mark.parametrize("voxel", [0.05, 0.15])
def test_gradients_and_statistics_agree_in_float64(events, engine, voxel):
    settings = ("model.dropout=0", f"model.engine={engine}", f"model.inputs.voxel={voxel}")
    ours = samples.network("experiment=tpc_paper", *samples.NARROW, *settings).double().train()
    theirs = Reference(8, (8, 8, 16, 16)).double()
    theirs.load_state_dict(ours.state_dict())
    points, lengths = samples.tensors(events)
    targets = torch.arange(len(events)) % 2
    for logits in (ours(points.double(), lengths, fitting=True).logits, theirs(events, voxel)[1]):
        nn.functional.cross_entropy(logits, targets).backward()

    def gradients(network):
        return {name: weight.grad for name, weight in network.named_parameters()}

    torch.testing.assert_close(gradients(ours), gradients(theirs), rtol=1e-8, atol=1e-10)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-8, atol=1e-10)


def test_predict_takes_a_bare_state_dict(recolab, events, tmp_path):
    import h5py

    theirs = Reference(8, (8, 8, 16, 16)).eval()
    torch.save(theirs.state_dict(), tmp_path / "model.pt")
    with h5py.File(tmp_path / "run.h5", "w") as file:
        WRITERS["attpcroot"](events, file)
    paths = f"checkpoint={tmp_path}/model.pt", f"data.path={tmp_path}/run.h5"
    folder = recolab("predict", "experiment=tpc_paper", *samples.NARROW, *paths)
    embeddings, logits = (output.detach() for output in theirs(events))
    samples.assert_close(np.load(folder / "embeddings.npy"), embeddings.numpy(), 1e-5)
    protons = pd.read_csv(folder / "events.csv")["p_proton"]
    np.testing.assert_allclose(protons, logits.softmax(dim=1)[:, 1], atol=1e-5)
