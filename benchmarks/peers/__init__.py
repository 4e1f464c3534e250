"""Other libraries' models, fitted to the same samples as ours.

Each peer is a function `run(problem, budget, seed)` that returns a `problem.Predictor`. They need
`pip install deepxde pydmd`, and each module imports only its own library.
"""
