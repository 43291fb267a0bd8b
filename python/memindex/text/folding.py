"""What is done to text before it is tokenized. The rules are in rust/text."""

from memindex._core import text as native

repair = native.repair
fold_characters = native.fold_characters
fold_text = native.fold_text
