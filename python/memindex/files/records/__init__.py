"""Parsing files of records with named fields: JSON, CSV and tables."""
