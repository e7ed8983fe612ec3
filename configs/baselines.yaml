# yaml-language-server: $schema=schema.json
# Maximum entropy against other classifiers, on the same features and folds. Needs the sklearn extra.
corpus: {train: ../corpora/support.csv, text: text, label: queue}
evaluation: {folds: 5, repeats: 2}
baselines: [naive_bayes, lda, least_squares]
