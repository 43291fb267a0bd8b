"""The clients. `connection` makes and repeats calls, and the others build on it."""

from memindex.service.client.remote import RemoteBackend, connect

__all__ = ["RemoteBackend", "connect"]
