"""What a solver result and a prediction have in common. Needs neither torch nor VTK."""
