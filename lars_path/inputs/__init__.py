"""Users' data in, arrays and names out: or an error that says what is wrong with it."""
