"""The networks, and the solvers and filters that select with them."""
