"""Dense SIFT with BoW, VLAD and Fisher vectors: González-Soler et al., IEEE Access 9, 2021."""
