"""Files of records with named fields: parsing them, and finding the document in each."""
