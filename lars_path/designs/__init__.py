"""The standardised X behind one interface, however it is stored, and squared error on it."""
