"""How a model is declared and run: its parameters, columns, schedule and state."""
