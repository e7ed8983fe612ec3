"""What a model is trained to give, with the loss, link and decision that go with it. A file here that registers a kind
of targets is found without being listed.
"""
