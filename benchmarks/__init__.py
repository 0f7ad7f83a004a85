"""Speed beside peers, and the measurements that the docs quote."""
