"""`afterword ask`: one turn from a terminal."""
