"""How good a model is: metrics, their intervals and paired tests."""
