"""MultiCheck's speed beside the alternatives, measured in one run. docs/speed.md has the figures and the method."""
