"""The finite-volume finish: move the modes on the mesh until they balance as the solver's did.

A solver's result meets its own discrete equations far better than the exact ones, and that is what
limits a network. The held-out samples choose the scheme, and how much of the change is kept.
"""
