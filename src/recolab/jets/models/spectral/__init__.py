"""Jets from the eigenspace of a graph Laplacian, by three algorithms.

`SpectralDefinition` is the default. `PublishedDefinition` follows the paper of Cerro et al., and
`TalkDefinition` an earlier talk by H. Day-Hall.
"""
