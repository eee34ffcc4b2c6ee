"""The types of source that conditions read, such as databases, file stores and HTTP services."""
