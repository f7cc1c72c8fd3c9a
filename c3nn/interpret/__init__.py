"""What a trained filter measures: theory predictions and ranked configurations."""
