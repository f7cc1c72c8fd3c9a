"""What each order adds to all the orders below it. `learn/climb.py` has the sequence."""
