"""Models across designs: several runs in, and a flow at any design out."""
