"""`afterword setup`: Afterword's entries in the settings files of editors."""
