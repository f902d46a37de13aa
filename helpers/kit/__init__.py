"""What every lesson uses: exercises, explorers, the training loop and the plot style."""
