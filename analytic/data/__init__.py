"""The data: checked rows, and the summary of them that streams, merges and runs on Dask."""
