"""`afterword serve`: memory for clients that speak only a model's HTTP API."""
