"""The workloads, as each other library's own users would write them."""
