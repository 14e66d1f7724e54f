"""Users' data in, arrays and names out: or an error that says what is wrong with it.

X goes one way. `rows.read_rows` is the door. It hands X to `features.read_features`, which returns
a ready array at once. Anything else is viewed as a table (`tables`), described by a `schema` and
turned into numbers (`coding`). Dask data takes that road a chunk at a time (`pairing`,
`dask_rows`), and new rows take it again in `encoding`, for `prediction`.
"""
