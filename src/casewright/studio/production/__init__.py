"""What the Production pages show: their words, their charts and their form."""
