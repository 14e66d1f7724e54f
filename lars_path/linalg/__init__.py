"""Matrix factorisations, each written once and safe at every order that it accepts."""
