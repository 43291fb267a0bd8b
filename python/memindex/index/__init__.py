"""The query interface, and the backend that answers it from a local folder."""
