"""From what users pass to a validated, standardised problem."""
