"""Where a corpus's features are kept while models are trained on it. A file here that registers a store is found
without being listed.
"""
