"""What each order adds to all the orders below it. `climb.py` has the sequence."""
