"""Training the Multi-Set Transformer: `python -m symlab.skeletons.training`, which needs PyTorch."""
