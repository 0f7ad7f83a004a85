"""Jets from the eigenspace of a graph Laplacian: the default, the published and the talk's form."""
