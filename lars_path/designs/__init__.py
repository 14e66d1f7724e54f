"""The standardised X behind one interface, however it is stored, and squared error on it.

Read `base` for the interface and `standardise` for the centring and scaling. `storage` chooses
among the designs of rows: `dense`, `sparse`, `mapped` and `distributed`. `moments` keeps no rows.
"""
