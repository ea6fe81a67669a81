"""The table of docs/performance.md: spmx and its peers on the same data and cores."""
