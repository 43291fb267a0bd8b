from memindex.audit.generations.generation import EarlierTurns, Generation, Omission, Prompt

__all__ = ["EarlierTurns", "Generation", "Omission", "Prompt"]
