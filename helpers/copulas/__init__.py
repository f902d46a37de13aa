"""The copula module: Sklar's theorem, CODINE, mutual information and generation."""
