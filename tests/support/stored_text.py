"""Searches a data directory for text that must not be stored."""

from compression import zstd


def find_files_containing(directory, text):
    def read_file(file):
        return zstd.decompress(file.read_bytes()) if file.suffix == ".zstd" else file.read_bytes()

    return [file for file in directory.rglob("*") if file.is_file() and text.encode() in read_file(file).lower()]
