"""The Markov random field: its graph, each site's hypothesis, the energy U and the site moves."""
