"""Harness.io, the CI/CD service. It is unrelated to DeepSeek Harness."""
