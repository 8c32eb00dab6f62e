"""Cluster matches with scikit-learn's tools, and let cross-validation choose the pose class without labels."""

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, train_test_split

from poseclust import PoseClustering

rng = np.random.default_rng(0)
maps = np.array([[[1.0, 0.3, 20], [0.0, 0.9, 40]], [[0.7, -0.4, 250], [0.2, 1.1, -60]]])
truth = rng.choice([0, 1, -1], 600)
src = rng.uniform(0, 500, (600, 2))
dst = np.einsum("nij,nj->ni", maps[truth, :, :2], src) + maps[truth, :, 2] + rng.normal(0, 1.0, src.shape)
dst[truth < 0] = rng.uniform(0, 600, (np.sum(truth < 0), 2))
train, test, _, test_truth = train_test_split(np.hstack([src, dst]), truth, random_state=0)

search = GridSearchCV(PoseClustering(), {"model": ["rigid", "similarity", "affine"]}, cv=3).fit(train)
for model, score in zip(search.cv_results_["param_model"], search.cv_results_["mean_test_score"], strict=True):
    print(f"{model:>10}: held-out log density {score:.2f}")
print(search.best_estimator_.clustering_)
print(f"adjusted Rand index on unseen matches: {adjusted_rand_score(test_truth, search.predict(test)):.3f}")
