"""Networks that take raw hits and give an embedding for each event, and what applies them.

`base` has `EventNetwork`, which `resnet`, `encoder` and `pointnet` extend. `inputs` and `anchors`
turn hits into voxels, `calibrations` converts charges, and `abstention` says when a classifier
answers `unknown`. `inference` runs a network on `Events`, `tables` lays out its answers, `variants`
derives other networks from it, and `onnx_graph` writes it as ONNX.
"""
