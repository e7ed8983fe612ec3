"""The Python interface to models: `train`, `load`, and the Model that they give."""
