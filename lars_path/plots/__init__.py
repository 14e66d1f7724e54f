"""From arrays and labels to matplotlib. Importing a module here imports matplotlib."""
