"""What the sections share: inputs, peers, ways of measuring, and the record of figures."""
