"""What each order adds to all the orders below it. `steps.py` has the sequence."""
