"""The dependencies that every use case shares within a process."""
